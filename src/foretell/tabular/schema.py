"""What a saved `fit` holds."""

import polars as pl

from foretell.learners.boosting import BoostedTrees
from foretell.learners.schema import ENCODER, FOREST
from foretell.saving.schema import FLAG, NOTES, NUMBER, TEXT, WHOLE, Array, ListOf, MapOf, Maybe, OneOf, Record, Value
from foretell.tabular.ensemble import Combiner, FittedPipeline, IntervalModel, Stack
from foretell.tabular.explaining import FeatureEffects
from foretell.tabular.models.boosted import BoostedModel, TreeInputs
from foretell.tabular.models.estimators import ConstantModel, ForestModel, NeighboursModel, UserEstimator
from foretell.tabular.models.linear import LinearModel
from foretell.tabular.models.smooth import GaussianProcess, NeuralModel, SmoothInputs
from foretell.tabular.validation.scores import FitTables

_FRAME = Value(pl.DataFrame)
_TREES = Record(BoostedTrees, text=TEXT)
_SMOOTH_INPUTS = Record(
    SmoothInputs,
    indicators=Array("i", None),
    numbers=Array("i", None),
    ratio_pairs=Array("i", None, 2),
    middles=Array("f", "numbers"),
    spreads=Array("f", "numbers"),
    ramp_columns=Array("i", "ramps"),
    ramp_starts=Array("f", "ramps"),
    ramp_widths=Array("f", "ramps"),
)
_TREE_INPUTS = Record(
    TreeInputs,
    level_means=ListOf(Array("f", None, None)),
    ratio_pairs=Array("i", None, 2),
    coordinates=Array("i", None),
)

_MEMBER = OneOf(
    boosted=Record(BoostedModel, inputs=_TREE_INPUTS, trees=_TREES, classes=WHOLE, centre=NUMBER, spread=NUMBER),
    constant=Record(ConstantModel, outputs=Array("f", "outputs")),
    forest=Record(ForestModel, trees=FOREST),
    gaussian_process=Record(
        GaussianProcess,
        inputs=_SMOOTH_INPUTS,
        relevance=Array("f", "width"),
        points=Array("f", "rows", "width"),
        weights=Array("f", "rows"),
        centre=NUMBER,
    ),
    linear=Record(
        LinearModel,
        weights=Array("f", None, "outputs"),
        intercept=Array("f", "outputs"),
        products=ListOf(ListOf(WHOLE)),
        loss_curve=Array("f", None),
        inliers=Array("b", None),
    ),
    neighbours=Record(
        NeighboursModel,
        points=Array("f", "rows", None),
        outputs=Array("f", "rows", "outputs"),
        count=WHOLE,
        weights=TEXT,
        power=NUMBER,
        scale=FLAG,
    ),
    network=Record(
        NeuralModel,
        inputs=_SMOOTH_INPUTS,
        sizes=ListOf(WHOLE),
        weights=Array("f", None, None),
        link=TEXT,
        centre=NUMBER,
        spread=NUMBER,
        ceiling=NUMBER,
        loss_curve=Array("f", None),
        length=NUMBER,
    ),
    # The user's estimator has no shape that we know. The archive keeps it through skops.
    own=Record(UserEstimator, estimator=Value(object), classes=WHOLE, by_name=FLAG),
)

_COMBINER = Record(Combiner, weights=Array("f", None), floor=NUMBER, sharpness=NUMBER, shifts=Array("f", "outputs"))
_INTERVALS = Record(
    IntervalModel, levels=ListOf(NUMBER), multiples=Array("f", None), sizers=ListOf(_TREES), floor=NUMBER
)

FIT = Record(
    dict,
    pipeline=Record(
        FittedPipeline,
        target=TEXT,
        classes=Value(pl.Series),
        encoder=ENCODER,
        stack=Record(Stack, combiner=_COMBINER, members=ListOf(Maybe(_MEMBER))),
        intervals=Maybe(_INTERVALS),
    ),
    tables=Record(
        FitTables,
        source=TEXT,
        rows=WHOLE,
        validation=TEXT,
        final=TEXT,
        leaderboard=_FRAME,
        held_out=_FRAME,
        search=_FRAME,
        settings=MapOf(Value(dict)),
        linear_model=TEXT,
        coefficients=_FRAME,
        loss_curve=_FRAME,
        inliers=Maybe(Array("b", None)),
        points=Maybe(_FRAME),
    ),
    explanation=Record(FeatureEffects, importance=_FRAME, effects=ListOf(_FRAME)),
    notes=NOTES,
    library=TEXT,
    date_order=Maybe(TEXT),
)
