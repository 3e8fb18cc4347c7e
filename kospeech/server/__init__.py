"""OpenAI's transcription API over any recogniser: parse a request, call the recogniser, format."""
