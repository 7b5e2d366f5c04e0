"""The `spikefast` command."""
