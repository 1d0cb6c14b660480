import math

import numpy as np
import pytest

import neurules
from neurules.engine.models.clusters import NearestCluster

BASE = """
input temp: number
input flow: number
input mode: one of auto, manual, off
output regime: one of idle, busy
C1: near temp = 20 +- 2, flow = 0.1 +- 0.1, mode in (auto, off) +- 0.5 within 3 weight 3 then regime is idle
C2: near temp = 26 +- 4, flow = 0.4 +- 0.1 within 3 then regime is busy
"""
SYSTEM = neurules.loads(BASE)


def first_chance(text, case):
    base = neurules.loads(text).base
    return NearestCluster(base.rules, base.declarations).predict(np.array([case])).probabilities[0, 0]


def test_probabilities_follow_weight_distance_and_narrowness():
    result = SYSTEM.infer({"temp": 22, "flow": 0.2, "mode": "manual"})
    idle, busy = 3 * (4 / 2) * math.exp(-(1 + 1 + 4) / 2), math.exp(-(1 + 4) / 2)
    assert result["regime"] == "idle"
    assert first_chance(BASE, [22, 0.2, 1]) == pytest.approx(idle / (idle + busy))


def test_a_case_at_the_very_edge_is_within_reach():
    assert SYSTEM.infer({"temp": 26, "flow": 0.7, "mode": "auto"})["regime"] == "busy"
    assert SYSTEM.infer({"temp": 26, "flow": 0.71, "mode": "auto"}).status("regime") == "none"


def test_a_rule_out_of_reach_does_not_compete():
    system = neurules.loads(BASE.replace("within 3 weight 3", "within 1 weight 1000"))
    assert system.infer({"temp": 22, "flow": 0.2, "mode": "auto"})["regime"] == "busy"


def test_how_names_the_unusual_reading_alone():
    how = str(SYSTEM.infer({"temp": 66, "flow": 0.4, "mode": "auto"}).how("regime"))
    assert "temp is unusual: 66 is 10 spreads above 26 +- 4" in how
    assert "flow is unusual" not in how


def test_an_unknown_reading_is_left_out_and_makes_the_value_provisional():
    result = SYSTEM.infer({"flow": 0.45, "mode": "auto"})
    assert (result["regime"], result.status("regime")) == ("busy", "provisional")


def test_rules_that_read_different_variables_compare_alike_in_any_units():
    text = """input a: number  input b: number  output c: one of x, y
        near a = 0 +- 1, b = 0 +- {} within 3 then c is x
        near a = 1 +- 1 within 3 then c is y"""
    metres, millimetres = (first_chance(text.format(unit), [0.2, unit / 2]) for unit in (1, 1000))
    assert metres == pytest.approx(millimetres)
