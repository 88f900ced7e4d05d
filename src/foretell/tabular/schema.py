"""What a saved `fit` holds."""

import polars as pl

from foretell.learners.boosting import BoostedTrees
from foretell.learners.schema import ENCODER, FOREST
from foretell.saving.schema import FLAG, NOTES, NUMBER, TEXT, WHOLE, Array, ListOf, MapOf, Maybe, OneOf, Record, Value
from foretell.tabular.ensemble import Combiner, FittedPipeline, IdModel, IntervalModel, SecondLevel, Stack
from foretell.tabular.explaining import FeatureEffects
from foretell.tabular.features import FitEncoder, Gap, Nearby, Scorer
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
    own=Record(UserEstimator, estimator=Value(object), classes=WHOLE, library=Maybe(TEXT)),
)

_COMBINER = Record(
    Combiner,
    weights=Array("f", None),
    floor=NUMBER,
    sharpness=NUMBER,
    shifts=Array("f", "outputs"),
    second=Maybe(Record(SecondLevel, encoder=ENCODER, model=_MEMBER)),
)
_INTERVALS = Record(
    IntervalModel, levels=ListOf(NUMBER), multiples=Array("f", None), sizers=ListOf(_TREES), floor=NUMBER
)

_DERIVED = OneOf(
    gap=Record(Gap, column=TEXT, start=TEXT, unit=TEXT),
    nearby=Record(Nearby, column=TEXT, longitude=TEXT, places=Array("f", "places", 2), sums=Array("f", "places", None)),
    scorer=Record(
        Scorer, column=TEXT, terms=ListOf(Maybe(TEXT), tuple), rarities=Array("f", None), weights=Array("f", None, None)
    ),
)
_PIPELINE = Record(
    FittedPipeline,
    target=TEXT,
    classes=Value(pl.Series),
    encoder=Record(FitEncoder, features=ENCODER.parts["features"], derived=ListOf(_DERIVED, tuple)),
    stack=Record(Stack, combiner=_COMBINER, members=ListOf(Maybe(_MEMBER))),
    intervals=Maybe(_INTERVALS),
    costs=Array("f", None),
    background=_FRAME,
)

FIT = Record(
    dict,
    pipeline=_PIPELINE,
    by_id=Maybe(Record(IdModel, ids=Value(pl.Series), for_seen=FLAG, pipeline=_PIPELINE)),
    ranges=MapOf(ListOf(NUMBER)),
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
