"""What every layer uses: the context of a call, threads, the BLAS guard and argument checks."""
