import sys

from convfast.cli import main

sys.exit(main())
