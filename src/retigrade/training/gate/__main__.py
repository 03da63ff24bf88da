"""The older spelling of `retigrade train --recipe gate`, which writes the model folder alone."""

import logging
from argparse import ArgumentParser
from pathlib import Path

from retigrade.datasets.labels import source_names
from retigrade.reporter import LogReporter
from retigrade.training.gate.fit import write_gate
from retigrade.training.gate.recipe import load_gate_recipe

parser = ArgumentParser(description="Make the quality gate's model folder.")
parser.add_argument("tables", nargs="+", type=Path, help="each with its photographs in images/")
parser.add_argument("--wide-field", type=Path, action="append", default=[], metavar="TABLE")
parser.add_argument("-o", "--output", type=Path, required=True)
arguments = parser.parse_args()
logging.basicConfig(format="%(message)s")
logging.getLogger("retigrade").setLevel(logging.DEBUG)
tables = [*arguments.tables, *arguments.wide_field]
recipe = load_gate_recipe(wide_field=source_names(tables)[len(arguments.tables) :])
write_gate(tables, arguments.output, recipe, LogReporter())
