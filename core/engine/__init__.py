"""The engine process: it reads requests, runs them on a device and writes the answers."""
