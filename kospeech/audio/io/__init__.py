"""From the bytes of any recording to 16 kHz samples."""
