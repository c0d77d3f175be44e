"""DYNAMOP_TEST_LONG=1 runs the long form of the tests that have one."""

import os

IS_LONG = os.environ.get("DYNAMOP_TEST_LONG") == "1"


def scaled(short, long):
    return long if IS_LONG else short
