"""Using a trained model: loading it, scoring it, transcribing with it and reporting on it."""
