//! What a fit or a calibration tells its user.

/// Something to know about a fit or a calibration. It displays as a sentence or two.
#[derive(Clone, Debug, PartialEq, displaydoc::Display)]
#[ignore_extra_doc_attributes]
#[non_exhaustive]
#[allow(missing_docs, reason = "each sentence shows what its fields mean")]
pub enum Note {
    /// {origin}: left out {count} samples that it marks as faults
    MarkedFaults { origin: String, count: usize },
    /// {origin}: all {count} classes count as normal
    SeveralClasses { origin: String, count: usize },
    /// Left out {reason}
    LeftOut { reason: String },
    /// Left out {count} more.
    LeftOutMore { count: usize },
    /// Left out {count} samples of {origin}, such as {example}: they are training samples or near-duplicates of them.
    TrainingSamples {
        origin: String,
        count: usize,
        example: String,
    },
    /// Left out what lies far beyond the rest of {origin}, {count} in all: {names}. If they are normal, give --keep-outliers, or `keep_outliers` in a program.
    Outliers {
        origin: String,
        count: usize,
        names: String,
    },
    /// The threshold is set by the highest one or two of {samples} samples, such as {example}. If that has a fault, faults like it pass.
    FewSetThreshold { samples: usize, example: String },
    /// {name} scores {score:.4}, far beyond the threshold. Check that it is normal: a defect that is added is no longer found.
    FarFromNormal { name: String, score: f64 },
    /// Of the {rows} rows, about {kept} were drawn at random to fit and calibrate on.
    Subsampled { rows: usize, kept: usize },
    /// The {samples} samples of {origin} are {groups} groups of near-duplicates. Each counts once. If they are kinds that will come again, give the groups as none.
    NearDuplicates {
        origin: String,
        samples: usize,
        groups: usize,
    },
    /// {origin} has {count} clusters, which count as kinds that will come again. If each is one part or lot, name them as groups.
    Modes { origin: String, count: usize },
    /// Of the {rows} rows, {kept} in equal stretches are used.
    Stretches { rows: usize, kept: usize },
    /// {origin} is a log, in the order of {order}, so each row is judged by those before it. If the order means nothing, give the time as none.
    Log { origin: String, order: String },
    /// The rows of {origin} depend on those before, but this model takes them as independent, so expect more false alarms than asked for. The default model allows for that.
    TakenAsIndependent { origin: String },
    /// Each of the {count} values of column {column:?} is judged against its own history.
    Machines { column: String, count: usize },
    /// Left out {names}: each needs {needed} rows. Until it has had them, a machine's rows are novel.
    ShortMachines { names: String, needed: usize },
    /// Many rows of {origin} share their times. If they are of several machines or tags, name the one column that tells those apart with --by, or `by` in a program.
    SharedTimes { origin: String },
    /// Judged by their rate, since they only rise: {columns}.
    Counters { columns: String },
    /// Most rows do not follow the one before as in the fitted log, so they are judged without it. Check the order and the rate of the readings.
    MostlyGaps,
    /// Most rows score high, and this model judges each by those before it. If their order means nothing, fit again with the time as none.
    MayBeShuffled,
    /// This model judges a row by the {window} before it, and these are fewer, so it may miss faults. For rows that come a few at a time, use live, or gpnd score MODEL -.
    ShorterThanWindow { window: usize },
    /// {origin} holds windows of {readings} readings from {sensors} sensors. If they are pictures, give the time as none.
    Windows {
        origin: String,
        readings: usize,
        sensors: usize,
    },
    /// The false-alarm rate is {percent:.1}%, the least that {samples} independent samples can keep. A rate of 5% needs 19.
    RateRaised { percent: f64, samples: usize },
    /// The robust method and the paper preset learn from shrunken pixels, which misses most defects in photographs.
    ShrunkenPixels,
    /// One patch covers {side} x {side} px of a {width} x {height} photograph.
    PatchSize {
        side: usize,
        width: usize,
        height: usize,
    },
    /// The part lies on a plain background, so the backbone sees {tokens} of the {cells} patches, and the rest are judged by their colour. With a size given, it sees all.
    CloseUp { tokens: usize, cells: usize },
    /// The part lies any way round, so turned copies of few photographs are learned too.
    LoosePart,
    /// The photographs differ in their aspect ratio, so {count} of them, such as {example}, are stretched to the commonest. Any that are scored will be too.
    Stretched { count: usize, example: String },
    /// A defect much smaller than that needs a larger size, or the full one.
    CoarsePatches,
}
