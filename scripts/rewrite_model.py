"""Write model folders anew in the newest format: `python scripts/rewrite_model.py FOLDER...`.

Each keeps its weights, its fingerprints and its name in the `model` column.
"""

import argparse

from retigrade.models import open_any_model, write_description


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="model folders, runs or bundled names")
    for model in parser.parse_args().models:
        folder = open_any_model(model)
        write_description(folder.path, folder.description)
        print(f"Wrote {open_any_model(folder.path).identity} to {folder.path}")


if __name__ == "__main__":
    main()
