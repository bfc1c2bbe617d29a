"""Installing the engine into an environment of its own, and reporting on it."""
