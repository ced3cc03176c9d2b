"""A single tree as a workbook: its segment table, and a sheet whose formulas score a row.

`conditions` writes one test as a formula, `scoring` puts the tests together into the columns of the sheet
"Score", and `workbook` lays out the sheets.
"""
