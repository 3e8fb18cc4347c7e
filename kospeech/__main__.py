from kospeech.cli import main

raise SystemExit(main())
