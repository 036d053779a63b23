import sys

from vertexflow.cli import main

sys.exit(main())
