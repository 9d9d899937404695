"""Does BN help on a table whose columns differ in scale? It needs pandas.

wine.csv has 13 measurements of 178 wines from three cultivars, here named A, B and C. It is the
Wine data set of S. Aeberhard and M. Forina, from the UCI Machine Learning Repository
(doi:10.24432/C5PC7J), under CC BY 4.0.
"""

from pathlib import Path

import pandas

from minigrad import lab, nn

wines = pandas.read_csv(Path(__file__).with_name("wine.csv"))


def network(*first):
    return nn.Sequential(*first, nn.Linear(13, 32), nn.ReLU(), nn.Linear(32, 3))


result = lab.compare(
    {"BN on the inputs": lambda: network(nn.BatchNorm1d(13)), "raw inputs": network},
    (wines.drop(columns="cultivar"), wines["cultivar"]),
    epochs=100,
)
print(result)
result.save("results")
