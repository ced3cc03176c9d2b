"""Write credit.csv and credit-next-month.csv: invented loans, as untidy as a bank's export."""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

PURPOSES = ["car", "education", "furniture", "small business"]
chance = random.Random(0)


def loan(number: int, month: date, days: int, purposes: list[str]) -> dict[str, str]:
    income = round(chance.lognormvariate(10.6, 0.4), -2)
    debt_ratio = chance.betavariate(3, 6)
    late_payments = chance.choices(range(5), [55, 20, 12, 8, 5])[0]
    purpose = chance.choice(purposes)
    owns_home = chance.random() < 0.45
    if late_payments >= 2:
        risk = 0.2 if owns_home else 0.9
    else:
        risk = 0.85 if debt_ratio > 0.4 and purpose == "small business" else 0.05
    return {
        "Loan ID": f"L-{number:05}",
        "Applied": f"{month + timedelta(chance.randrange(days)):%d/%m/%Y}",
        "Income": chance.choices([f"€{income:,.2f}", "n/a", ""], [90, 6, 4])[0],
        "Amount": f"€{round(income * chance.uniform(0.15, 0.35), -1):,.2f}",
        "Debt ratio": f"{debt_ratio:.0%}",
        "Late payments": str(late_payments),
        "Purpose": chance.choices([purpose, f" {purpose} ", purpose.title(), "n/a"], [86, 8, 3, 3])[0],
        "Owns home": chance.choices(["yes", "Yes "] if owns_home else ["no", "NO"], [95, 5])[0],
        "Defaulted": "yes" if chance.random() < risk else "no",
    }


def write(name: str, loans: list[dict[str, str]], columns: list[str]) -> None:
    with Path(__file__).with_name(name).open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, columns, delimiter=";", extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(loans)


past = [loan(number, date(2025, 1, 1), 365, PURPOSES) for number in range(1, 601)]
write("credit.csv", past, list(past[0]))

# Next month has no outcome yet, another order of columns, an extra column and a new purpose.
coming = [loan(number, date(2026, 1, 1), 31, [*PURPOSES, "solar panels"]) for number in range(601, 641)]
coming = [row | {"Branch": chance.choice(["north", "south"])} for row in coming]
write("credit-next-month.csv", coming, sorted(set(coming[0]) - {"Defaulted"}))
