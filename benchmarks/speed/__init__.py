"""CPU, memory and latency of the whole service, on a real broker."""
