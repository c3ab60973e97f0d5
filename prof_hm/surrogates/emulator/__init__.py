"""The Bayes Linear emulator. Start at ``family.py``; ``update.py`` has the paper's equations."""
