from kospeech.cli import program

program()
