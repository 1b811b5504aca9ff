"""Start AdaptivePose from a checkout: ``python main.py --source 0``."""

from app.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
