"""The full chaos run: python bench/chaos.py [KILLS] [SEED]"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.chaos import chaos

kills = int(sys.argv[1]) if sys.argv[1:] else 1000
seed = int(sys.argv[2]) if sys.argv[2:] else 1
with tempfile.TemporaryDirectory() as folder:
    for name, count in sorted(chaos(Path(folder), kills, seed).items()):
        print(f"{name}: {count:,}")
print("No effect was repeated, no finished step lost, and no request invalid.")
