"""``python -m prof_hm`` is ``prof-hm``."""

from prof_hm.cli import main

main()
