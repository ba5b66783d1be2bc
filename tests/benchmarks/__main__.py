import sys

from tests.benchmarks.race import main

sys.exit(main())
