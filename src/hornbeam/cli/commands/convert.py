"""`hornbeam convert`."""

import click

from hornbeam.cli.destination import check_destination


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@click.option(
    "-o", "--output", required=True, type=click.Path(dir_okay=False), help="The model file to write."
)
def convert(file: str, output: str) -> None:
    """Convert a model file of LightGBM or XGBoost.

    FILE is LightGBM's text or JSON, or XGBoost's JSON or UBJSON. Neither library is needed.

    \b
    Examples:
      hornbeam convert lightgbm.txt -o churn.hb
      hornbeam convert xgboost.ubj -o churn.hb
      hornbeam export churn.hb -o score.sql --dialect postgresql
    """
    from hornbeam.converters.source import convert
    from hornbeam.export.wording import counted

    check_destination(output, file)
    model = convert(file)
    model.save(output)
    trees = counted(len(model.ensemble.trees), "tree")
    click.echo(f"Converted {trees} on {counted(len(model.schema.columns), 'column')}, and saved {output}.")
