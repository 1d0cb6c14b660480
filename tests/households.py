"""Random households, and the bundled food benefit written again in plain Python."""

import datetime
import math
import random
from fractions import Fraction

DAYS = [
    datetime.date(2025, 12, 31),
    datetime.date(2026, 1, 1),
    datetime.date(2026, 12, 31),
    datetime.date(2027, 1, 1),
]
RATES = {2025: (1250, 450, 700), 2026: (1300, 470, 740), 2027: (1340, 485, 760)}


def households(count, seed=0, sizes=(1, 1, 2, 2, 3, 3, 4, 4, 5, 6)):
    chance = random.Random(seed)

    def money(most):
        return chance.choice([0, chance.randrange(most), chance.randrange(most * 100) / 100])

    def person():
        facts = {"age": chance.choice([chance.randrange(91), chance.randrange(60), 16, 18, 50])}
        facts |= {"disabled": chance.random() < 0.05, "student": chance.random() < 0.3}
        return facts | {"wages": money(2400), "other-income": money(400)}

    return [
        {"today": chance.choice(DAYS), "savings": money(5000), "rent": money(2000)}
        | {"person": [person() for _ in range(chance.choice(sizes))]}
        for _ in range(count)
    ]


def food_help(household):
    """The decision and the benefit."""
    first, further, cap = RATES[household["today"].year]
    size, earned, gross, frail = 0, Fraction(0), Fraction(0), False
    for person in household["person"]:
        wages = Fraction(str(person["wages"])) if person["age"] >= 16 else 0
        if 18 <= person["age"] < 50 and person["student"] and not person["disabled"] and wages < 600:
            continue
        size, earned, gross = size + 1, earned + wages, gross + wages + Fraction(str(person["other-income"]))
        frail = frail or person["age"] >= 60 or person["disabled"]
    line = first + further * (size - 1)
    adjusted = max(0, gross - earned / 5 - 200)
    excess = max(0, Fraction(str(household["rent"])) - Fraction(adjusted) / 2)
    net = math.floor(max(0, adjusted - (excess if frail else min(excess, cap))) + Fraction(1, 2))
    refusals = {
        "nobody": size == 0,
        "savings": household["savings"] > (4500 if frail else 3000),
        "gross": not frail and gross > math.ceil(Fraction(13 * line, 10)),
        "net": net > line,
    }
    if reason := next(filter(refusals.get, refusals), None):
        return reason, None
    return "eligible", max(23 * line // 100 + 90 * size - math.ceil(Fraction(3 * net, 10)), 20)
