from minigrad.commands.main import main

raise SystemExit(main())
