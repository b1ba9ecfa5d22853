//! Measures samples on a GPU: one copy there, one graph launch and one copy back for each batch.

use super::{add_tangent, widen};
use crate::{Critic, JacobianOf, Result, Trained};
use candle_core::{Tensor, WithDType};
use gpnd_density::{Measurement, Wanted};
use gpnd_kernels::density::Latent;
use gpnd_kernels::{Replay, ops};
use rayon::prelude::*;
use std::sync::{Mutex, PoisonError};

/// The most samples in a batch.
const MOST_SAMPLES: usize = 1024;
/// The layers' outputs for one batch.
const MOST_ACTIVATIONS: usize = 1 << 26;
/// The batches that are under way at once, so that loading, copying and the kernels overlap.
const BATCHES: usize = 4;
pub(super) const SAMPLES_AT_ONCE: usize = BATCHES * MOST_SAMPLES;
/// Fewer samples than this are loaded or measured sooner than another thread wakes.
const SAMPLES_PER_TASK: usize = 32;

#[derive(Debug)]
pub(super) struct GpuMeasurer {
    trained: Trained,
    jacobian: Option<JacobianOf>,
    /// The critic's, made beforehand since a recording cannot copy from the host.
    choices: Vec<Tensor>,
    /// Each caller takes one out. Holding a lock over rayon's work could deadlock.
    idle: Mutex<Vec<Replay<Wanted>>>,
}

/// One result of the device, with a row for each sample. It has none if it was not wanted.
struct Rows<T>(Vec<T>, usize);

impl<T: WithDType> Rows<T> {
    fn take(results: &mut impl Iterator<Item = Tensor>, wanted: bool) -> Result<Self> {
        let Some(tensor) = wanted.then(|| results.next()).flatten() else {
            return Ok(Self(Vec::new(), 0));
        };
        Ok(Self(
            tensor.flatten_all()?.to_vec1()?,
            tensor.elem_count() / tensor.dim(0)?,
        ))
    }

    fn get(&self, row: usize) -> Option<&[T]> {
        (self.1 > 0).then(|| &self.0[row * self.1..][..self.1])
    }
}

impl GpuMeasurer {
    pub(super) fn new(trained: &Trained, jacobian: Option<JacobianOf>) -> Result<Self> {
        let choices = trained.critic.as_ref().map(|it| it.choices(MOST_SAMPLES));
        Ok(Self {
            choices: choices.transpose()?.unwrap_or_default(),
            trained: trained.clone(),
            jacobian,
            idle: Mutex::default(),
        })
    }

    pub(super) fn measure<T: Send, E: Send>(
        &self,
        (wanted, latent): (Wanted, Option<&Latent>),
        count: usize,
        load: impl Fn(usize, &mut [f32]) -> Result<(), E> + Sync,
        convert: impl Fn(Measurement) -> T + Sync,
    ) -> Result<Vec<Result<T, E>>> {
        let (autoencoder, jacobian) = (
            &self.trained.autoencoder,
            self.jacobian.filter(|_| wanted.jacobian),
        );
        let critic = self.trained.critic.as_ref().filter(|_| wanted.critic);
        // The edges need no network, so the host measures them as it loads each sample.
        let edges = self.trained.edges.as_ref().filter(|_| wanted.edges);
        let load = |index, sample: &mut [f32]| {
            load(index, sample).map(|()| edges.map_or(0.0, |edges| edges.distance(sample)))
        };
        let activations: usize = self
            .trained
            .networks()
            .map(|(_, network)| network.architecture().activation_count())
            .sum();
        let passes = jacobian.map_or(1, |_| autoencoder.latent());
        let most = 1
            << (MOST_ACTIVATIONS / (activations * passes))
                .clamp(1, MOST_SAMPLES)
                .ilog2();

        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let size = autoencoder.input().size();
        let start = |first: usize| -> Result<_> {
            let spare = idle().pop();
            let mut replay = spare.map_or_else(|| Replay::new(autoencoder.device()), Ok)?;
            let (len, mut loads) = (most.min(count - first), Vec::new());
            let fill = |input: &mut [f32]| {
                let samples = input[..len * size]
                    .par_chunks_mut(size)
                    .with_min_len(SAMPLES_PER_TASK);
                loads = samples
                    .enumerate()
                    .map(|(row, sample)| load(first + row, sample))
                    .collect();
            };
            // Spare rows keep the sizes few, and so the recordings. No row affects another.
            replay.run(
                Some(wanted),
                len.next_power_of_two() * size,
                fill,
                |input| {
                    self.launch(
                        &input.reshape(&autoencoder.input().batch(len.next_power_of_two()))?,
                        wanted,
                        latent,
                        critic,
                        jacobian,
                    )
                },
            )?;
            Ok((replay, loads))
        };
        let finish = |(replay, loads): (Replay<Wanted>, Vec<Result<f64, E>>)| -> Result<Vec<_>> {
            let results = &mut replay.results()?.into_iter();
            idle().push(replay);
            let mut take = |wanted| Rows::<f32>::take(results, wanted);
            let (codes, squares, densities) = (take(true)?, take(true)?, take(latent.is_some())?);
            let profiles = take(wanted.profile)?;
            let logits = self.choices.iter().map(|_| take(critic.is_some()));
            let (logits, angles) = (logits.collect::<Result<Vec<_>>>()?, take(wanted.angle)?);
            let (samples, reconstruction) =
                (take(wanted.reconstruction)?, take(wanted.reconstruction)?);
            let grams = Rows::<f64>::take(results, jacobian.is_some())?;
            let measurement = |row: usize, edges: f64| {
                let number = |rows: &Rows<f32>| rows.get(row).map_or(0.0, |value| value[0].into());
                let mut measurement = Measurement {
                    code: widen(codes.get(row).unwrap_or_default()),
                    log_density: number(&densities),
                    squared_residual: number(&squares),
                    log_volume: 0.0,
                    class: None,
                    profile: profiles
                        .get(row)
                        .map_or([0.0; 2], |pair| [pair[0], pair[1]]),
                    log_odds: critic.map_or(0.0, |critic| {
                        critic.mean_log_odds(logits.iter().filter_map(|all| all.get(row)))
                    }),
                    edges,
                    angle: number(&angles),
                    sample: samples.get(row).unwrap_or_default().to_vec(),
                    reconstruction: reconstruction.get(row).unwrap_or_default().to_vec(),
                };
                if let Some((gram, of)) = grams.get(row).zip(jacobian) {
                    add_tangent(&mut measurement, gram, of);
                }
                measurement
            };
            let loads = loads
                .into_par_iter()
                .with_min_len(SAMPLES_PER_TASK)
                .enumerate();
            Ok(loads
                .map(|(row, loaded)| loaded.map(|edges| convert(measurement(row, edges))))
                .collect())
        };

        let firsts: Vec<usize> = (0..count).step_by(most).collect();
        let mut all = Vec::with_capacity(count);
        for firsts in firsts.chunks(BATCHES) {
            let started = firsts
                .iter()
                .map(|&first| start(first))
                .collect::<Result<Vec<_>>>()?;
            let finished = started
                .into_par_iter()
                .map(finish)
                .collect::<Result<Vec<_>>>()?;
            all.extend(finished.into_iter().flatten());
        }
        Ok(all)
    }

    /// The results, in the order that [`Self::measure`] takes them.
    fn launch(
        &self,
        batch: &Tensor,
        wanted: Wanted,
        latent: Option<&Latent>,
        critic: Option<&Critic>,
        jacobian: Option<JacobianOf>,
    ) -> Result<Vec<Tensor>> {
        let autoencoder = &self.trained.autoencoder;
        let [codes, reconstruction] = autoencoder.project(batch)?;
        let mut results = vec![
            codes.clone(),
            ops::squared_distances(batch, &reconstruction)?,
        ];
        results.extend(
            latent
                .map(|latent| latent.log_density(&codes))
                .transpose()?,
        );
        if wanted.profile {
            results.push(ops::residual_profiles(batch, &reconstruction)?);
        }
        if let Some(critic) = critic {
            for choices in &self.choices {
                let warped =
                    (critic.warps()).apply(batch, &choices.narrow(0, 0, batch.dim(0)?)?)?;
                results.push(critic.network().infer(&warped)?);
            }
        }
        if wanted.angle {
            results.push(ops::angles(
                &codes,
                &autoencoder.encoder().infer(&reconstruction)?,
            )?);
        }
        if wanted.reconstruction {
            results.extend([batch.clone(), reconstruction.clone()]);
        }
        let (jacobians, sigmoid) = match jacobian {
            Some(JacobianOf::Decoder) => (
                autoencoder.decoder().jacobians(&codes)?,
                autoencoder.domain().sigmoid(),
            ),
            Some(JacobianOf::Encoder | JacobianOf::Published) => {
                (autoencoder.encoder().jacobians(batch)?, None)
            }
            None => return Ok(results),
        };
        results.push(ops::tangent_grams(
            &jacobians,
            batch,
            &reconstruction,
            sigmoid,
        )?);
        Ok(results)
    }
}
