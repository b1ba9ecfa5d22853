//! The figures that the papers report, for the tables to set beside ours.

use crate::Protocol::{self, *};

const SHARES: &[&str] = &["10%", "20%", "30%", "40%", "50%"];
const HALF: &[&str] = &["50%"];
const OBJECTS: &[&str] = &["1", "4", "7"];
const OTHERS: &[&str] = &[
    "tinyimagenet_crop",
    "tinyimagenet_resize",
    "lsun_crop",
    "lsun_resize",
];
/// Table 4.4 does not label its five columns. They are taken to be 0 to 4 unknown digits.
const OPENNESS: &[&str] = &["0.0%", "3.9%", "7.4%", "10.6%", "13.4%"];
const CLASSES: &[&str] = &["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];

/// The protocol, the start of the data's name, the method, the measure, the conditions and their values.
pub(crate) type Row = (
    Protocol,
    &'static str,
    &'static str,
    &'static str,
    &'static [&'static str],
    &'static [f64],
);

/// A rival is the best other method in the papers' table. Table 4.9 gives GPNDI's FPR and detection
/// error as fractions among percentages, and so they stand here.
#[rustfmt::skip]
pub(crate) const PUBLISHED: &[Row] = &[
    (OneClass, "mnist", "GPND in Table 4.1", "f1", SHARES, &[0.967, 0.951, 0.941, 0.935, 0.932]),
    (OneClass, "mnist", "GPND", "f1", SHARES, &[0.983, 0.971, 0.961, 0.950, 0.939]),
    (OneClass, "mnist", "GPND", "auroc", HALF, &[0.980]),
    (OneClass, "mnist", "GPND", "fpr_at_95_tpr", HALF, &[0.089]),
    (OneClass, "mnist", "GPND", "detection_error", HALF, &[0.060]),
    (OneClass, "mnist", "GPND", "aupr_in", HALF, &[0.980]),
    (OneClass, "mnist", "GPND", "aupr_out", HALF, &[0.975]),
    (OneClass, "mnist", "GPNDI", "f1", SHARES, &[0.984, 0.976, 0.968, 0.960, 0.953]),
    (OneClass, "mnist", "GPNDI", "auroc", HALF, &[0.988]),
    (OneClass, "mnist", "GPNDI", "fpr_at_95_tpr", HALF, &[0.057]),
    (OneClass, "mnist", "GPNDI", "detection_error", HALF, &[0.045]),
    (OneClass, "mnist", "GPNDI", "aupr_in", HALF, &[0.999]),
    (OneClass, "mnist", "GPNDI", "aupr_out", HALF, &[0.987]),
    (OneClass, "mnist", "Robust", "f1", SHARES, &[0.987, 0.978, 0.970, 0.969, 0.962]),
    (OneClass, "mnist", "Rival D(R(X))", "f1", SHARES, &[0.97, 0.92, 0.92, 0.91, 0.88]),
    (OneClass, "fashion", "GPND in Table 4.3", "f1", SHARES, &[0.961, 0.929, 0.891, 0.841, 0.809]),
    (OneClass, "fashion", "GPND in Table 4.3", "auroc", HALF, &[0.901]),
    (OneClass, "fashion", "GPND", "f1", SHARES, &[0.968, 0.945, 0.917, 0.891, 0.864]),
    (OneClass, "fashion", "GPNDI", "f1", SHARES, &[0.972, 0.974, 0.930, 0.904, 0.873]),
    (OneClass, "fashion", "Robust", "f1", SHARES, &[0.980, 0.989, 0.941, 0.912, 0.882]),
    (Ablation, "mnist", "GPNDI", "f1", HALF, &[0.953]),
    (Ablation, "mnist", "GPNDI", "auroc", HALF, &[0.988]),
    (Ablation, "mnist", "No isometry", "f1", HALF, &[0.910]),
    (Ablation, "mnist", "One discriminator", "f1", HALF, &[0.902]),
    (Ablation, "mnist", "One discriminator", "auroc", HALF, &[0.953]),
    (Ablation, "mnist", "Autoencoder", "f1", HALF, &[0.756]),
    (Ablation, "mnist", "Autoencoder", "auroc", HALF, &[0.928]),
    (Objects, "coil", "GPND", "auroc", OBJECTS, &[0.968, 0.945, 0.919]),
    (Objects, "coil", "GPND", "f1", OBJECTS, &[0.979, 0.960, 0.941]),
    (Objects, "coil", "GPNDI", "auroc", OBJECTS, &[0.984, 0.960, 0.950]),
    (Objects, "coil", "GPNDI", "f1", OBJECTS, &[0.894, 0.953, 0.964]),
    (Objects, "coil", "Robust", "auroc", OBJECTS, &[0.989, 0.964, 0.960]),
    (Objects, "coil", "Robust", "f1", OBJECTS, &[0.897, 0.957, 0.971]),
    (Objects, "coil", "Rival R-graph", "auroc", OBJECTS, &[0.997, 0.996, 0.996]),
    (Objects, "coil", "Rival R-graph", "f1", OBJECTS, &[0.990, 0.970, 0.955]),
    (OtherData, "cifar100", "GPND", "auroc", OTHERS, &[0.891, 0.959, 0.350, 0.983]),
    (OtherData, "cifar100", "GPNDI", "auroc", OTHERS, &[0.906, 0.961, 0.923, 0.880]),
    (OtherData, "cifar100", "Robust", "auroc", OTHERS, &[0.906, 0.961, 0.923, 0.900]),
    (OtherData, "cifar100", "Rival ODIN", "auroc", OTHERS, &[0.971, 0.907, 0.968, 0.915]),
    (OtherData, "cifar10", "GPND", "auroc", OTHERS, &[0.901, 0.965, 0.358, 0.987]),
    (OtherData, "cifar10", "GPNDI", "auroc", OTHERS, &[0.934, 0.971, 0.960, 0.989]),
    (OtherData, "cifar10", "Robust", "auroc", OTHERS, &[0.935, 0.973, 0.962, 0.989]),
    (OtherData, "cifar10", "Rival ODIN", "auroc", OTHERS, &[0.991, 0.985, 0.982, 0.992]),
    (OpenSet, "mnist", "Open set", "f1", OPENNESS, &[0.994, 0.924, 0.876, 0.869, 0.875]),
    (OpenSet, "mnist", "Rival G-OpenMax", "f1", OPENNESS, &[0.994, 0.921, 0.872, 0.825, 0.812]),
    (LeaveOneOut, "mnist", "OAAE", "auroc", CLASSES, &[0.980, 0.970, 0.970, 0.950, 0.950, 0.970, 0.975, 0.972, 0.982, 0.968]),
    (LeaveOneOut, "mnist", "Rival RaPP", "auroc", CLASSES, &[0.99, 0.89, 0.98, 0.95, 0.92, 0.97, 0.98, 0.97, 0.96, 0.89]),
    (LeaveOneOut, "fashion", "OAAE", "auroc", CLASSES, &[0.915, 0.880, 0.816, 0.847, 0.853, 0.716, 0.791, 0.789, 0.966, 0.799]),
    (LeaveOneOut, "fashion", "Rival RaPP", "auroc", CLASSES, &[0.70, 0.78, 0.65, 0.82, 0.57, 0.85, 0.58, 0.61, 0.98, 0.82]),
    (LeaveOneOut, "cifar10", "OAAE", "auroc", CLASSES, &[0.706, 0.777, 0.579, 0.713, 0.660, 0.742, 0.620, 0.683, 0.652, 0.786]),
    (LeaveOneOut, "cifar10", "Rival RaPP", "auroc", CLASSES, &[0.469, 0.654, 0.416, 0.578, 0.357, 0.604, 0.382, 0.579, 0.553, 0.681]),
];

/// Whether `data` is called `name`, or that and then something other than a digit.
pub(crate) fn is_called(data: &str, name: &str) -> bool {
    let data = data.to_lowercase();
    data.strip_prefix(name)
        .is_some_and(|rest| !name.ends_with('0') || !rest.starts_with('0'))
}
