"""surepose demo"""

from surepose.commands.run import run
from surepose.io.config import DEMO


def demo() -> int:
    code = run(DEMO, [])
    if not code:
        print("The poses, bounds and tables are in results/demo.")
    return code
