import argparse

import kospeech
from kospeech.cli.arguments import add_checkpoint, add_overrides, default_checkpoint
from kospeech.config import Settings, parse_overrides, validate
from kospeech.extras import require_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser, required=False)
    parser.add_argument("--host", default="127.0.0.1", help="any but loopback needs KOSPEECH_API_KEY")
    parser.add_argument("--port", type=int, default=8000, help="by default 8000; 0 takes a free one")
    add_overrides(parser)


def run(args: argparse.Namespace) -> None:
    require_extra("serve", "fastapi", "prometheus_client", "python_multipart", "uvicorn", "websockets")
    from kospeech.hardware import keep_freed_memory
    from kospeech.server.limits import Limits
    from kospeech.server.running import key_for, listen_on, serve

    class OfTheServer(Settings):
        serve: Limits = Limits()

    own = [one for one in args.overrides if one.startswith("serve.")]
    limits, key = validate(OfTheServer, parse_overrides(own)).serve, key_for(args.host)
    overrides = [one for one in args.overrides if one not in own]
    with listen_on(args.host, args.port) as listener:
        keep_freed_memory()
        checkpoint = args.checkpoint or default_checkpoint(overrides)
        recognizer = kospeech.load(checkpoint, *overrides)
        _ = recognizer.audio.one_channel  # It refuses audio.channel=each.
        serve(recognizer, checkpoint.name, limits, listener, key)
