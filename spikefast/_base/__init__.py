"""What every layer uses: argument checks, threads, random keys and the noise-law protocol."""
