import logging
from argparse import ArgumentParser
from pathlib import Path

from retigrade.reporter import LogReporter
from retigrade.training.gate.fit import make_gate

parser = ArgumentParser(description="Make the quality gate's model folder.")
parser.add_argument("tables", nargs="+", type=Path, help="each with its photographs in images/")
parser.add_argument("--wide-field", type=Path, action="append", default=[], metavar="TABLE")
parser.add_argument("-o", "--output", type=Path, required=True)
arguments = parser.parse_args()
logging.basicConfig(format="%(message)s")
logging.getLogger("retigrade").setLevel(logging.DEBUG)
make_gate(arguments.tables, arguments.output, LogReporter(), wide_field=arguments.wide_field)
