"""The accuracy boards: each scores spikefast on data for which the right answer is known.

A board is a module with `TRIALS`, its default number of draws of each case, and `main(trials,
seed)`, which prints Markdown tables. Its simulated cases are in `CASES`, which maps a name to a
function that draws one from a random generator. bench/accuracy.py lists the boards and runs them.

`data`, `counting`, `agreement` and `markdown` are not boards. They hold what the boards share.
"""
