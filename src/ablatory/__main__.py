import sys

from ablatory.cli.main import main

sys.exit(main())
