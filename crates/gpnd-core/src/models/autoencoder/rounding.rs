//! Lets trained networks score in bytes, where that barely moves the scores.

use super::Autoencoder;
use crate::samples::LoadedSamples;
use crate::{Precision, Result};
use gpnd_calibrate::{Fitted, is_rounding_negligible};
use gpnd_data::Dataset;
use gpnd_manifold::{Critic, ManifoldModel, Trained};

/// The held-out samples that are scored both ways.
const CHECKED: usize = 256;

/// The `fitted` model in `int8`, if this processor can show that its held-out `samples` score nearly the same.
pub(super) fn in_bytes(
    fitted: &Fitted<Autoencoder>,
    samples: &Dataset,
) -> Result<Option<Autoencoder>> {
    let is_possible = |it: &&Trained| {
        Precision::Int8.is_available() && it.autoencoder.encoder().device().is_cpu()
    };
    let (model, Some(trained)) = (
        &fitted.model.model,
        fitted.model.trained().filter(is_possible),
    ) else {
        return Ok(None);
    };
    let round = |network: &gpnd_kernels::Network| network.clone().with_precision(Precision::Int8);
    let pair = &trained.autoencoder;
    let rounded = Trained {
        autoencoder: gpnd_manifold::Autoencoder::new(
            round(pair.encoder()),
            round(pair.decoder()),
            pair.domain(),
        )?,
        critic: trained
            .critic
            .as_ref()
            .map(|it| Critic::with_views(round(it.network()), it.views()))
            .transpose()?,
        ..trained.clone()
    };
    let rounded = ManifoldModel::new(
        rounded.into(),
        model.measurer().jacobian(),
        model.scorer().clone(),
        model.heat_unit(),
    )?;

    let step = fitted.held_out.len().div_ceil(CHECKED).max(1);
    let checked: Vec<_> = fitted.held_out.keys().copied().step_by(step).collect();
    let checked = LoadedSamples::new(&samples.select(&checked)?, &fitted.preprocessing)?;
    let (exact, rough) = (model.scores(&checked)?, rounded.scores(&checked)?);
    let errors: Vec<_> = exact.iter().zip(rough).map(|(a, b)| a - b).collect();
    Ok(is_rounding_negligible(&exact, &errors).then(|| rounded.into()))
}
