import sys

from surepose.cli import main

sys.exit(main())
