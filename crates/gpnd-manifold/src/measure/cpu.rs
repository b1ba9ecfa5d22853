//! Measures samples on the CPU, a group to each thread.

use super::threads::{groups, share};
use super::{add_tangent, measure_projection};
use crate::{Critic, Edges, JacobianOf, Projector, Result, Trained};
use gpnd_density::{Measurement, Wanted};
use gpnd_kernels::density::Latent;
use gpnd_kernels::{Jacobian, Plan, Sigmoid, ops};
use std::ops::Range;

/// Groups that each thread takes from one batch. The threads wait for each other between batches.
const GROUPS_PER_THREAD: usize = 64;

#[derive(Debug)]
pub(super) struct CpuMeasurer {
    projector: Projector,
    critic: Option<(Critic, Plan)>,
    edges: Option<Edges>,
    jacobian: Option<(JacobianOf, Jacobian)>,
    sigmoid: Option<Sigmoid>,
}

impl CpuMeasurer {
    pub(super) fn new(trained: &Trained, jacobian: Option<JacobianOf>) -> Result<Self> {
        let autoencoder = &trained.autoencoder;
        let jacobian = jacobian.map(|of| {
            let network = if of == JacobianOf::Decoder {
                autoencoder.decoder()
            } else {
                autoencoder.encoder()
            };
            network.freeze_jacobian().map(|frozen| (of, frozen))
        });
        Ok(Self {
            projector: autoencoder.freeze()?,
            critic: trained
                .critic
                .as_ref()
                .map(|critic| critic.network().freeze().map(|plan| (critic.clone(), plan)))
                .transpose()?,
            edges: trained.edges.clone(),
            jacobian: jacobian.transpose()?,
            sigmoid: autoencoder.domain().sigmoid(),
        })
    }

    pub(super) fn batch_size(&self) -> usize {
        self.projector.group_size() * GROUPS_PER_THREAD * rayon::current_num_threads()
    }

    pub(super) fn measure<T: Send, E: Send>(
        &self,
        wanted: (Wanted, Option<&Latent>),
        count: usize,
        load: impl Fn(usize, &mut [f32]) -> Result<(), E> + Sync,
        convert: impl Fn(Measurement) -> T + Sync,
    ) -> Result<Vec<Result<T, E>>> {
        let size = self.projector.input().size();
        let run = |indices: Range<usize>| {
            let mut samples = vec![0.0; indices.len() * size];
            let loads = indices.zip(samples.chunks_mut(size));
            let loads = Vec::from_iter(loads.map(|(index, sample)| load(index, sample)));
            let measurements = loads.into_iter().zip(self.measure_group(&samples, wanted)?);
            Ok(measurements
                .map(|(loaded, it)| loaded.map(|()| convert(it)))
                .collect())
        };
        if count <= 1 {
            return run(0..count);
        }
        let threads = rayon::current_num_threads();
        let groups = groups(count, self.projector.group_size(), threads);
        let all = share(groups.len(), threads, |index| run(groups[index].clone()));
        Ok(all
            .collect::<Result<Vec<Vec<_>>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    fn measure_group(
        &self,
        samples: &[f32],
        (wanted, latent): (Wanted, Option<&Latent>),
    ) -> Result<Vec<Measurement>> {
        let (grid, dim) = (self.projector.input(), self.projector.latent());
        let (size, count) = (grid.size(), samples.len() / grid.size());
        let (mut codes, mut projections) = (vec![0.0; count * dim], vec![0.0; samples.len()]);
        self.projector
            .project(samples, &mut codes, &mut projections)?;
        let run = |plan: &Plan, input: &[f32]| {
            let mut output = vec![0.0; count * plan.output().size()];
            plan.run(input, &mut output).map(|()| output)
        };
        let critic = self.critic.as_ref().filter(|_| wanted.critic);
        let mut logits = Vec::new();
        if let Some((critic, plan)) = critic {
            let mut warped = vec![0.0; samples.len()];
            for (choice, &view) in critic.views().iter().enumerate() {
                if view != 0 {
                    for (image, warped) in samples.chunks(size).zip(warped.chunks_mut(size)) {
                        critic.warps().write(choice, image, warped);
                    }
                }
                logits.push(run(plan, if view == 0 { samples } else { &warped })?);
            }
        }
        let edges = self.edges.as_ref().filter(|_| wanted.edges);
        let second_codes = wanted
            .angle
            .then(|| run(self.projector.encoder(), &projections))
            .transpose()?;

        let measurements = (0..count).map(|row| {
            let of = |all| row_of(all, row, count);
            let (sample, code, reconstruction) =
                (&samples[row * size..][..size], of(&codes), of(&projections));
            let mut measurement = Measurement {
                log_odds: critic.map_or(0.0, |(critic, _)| {
                    critic.mean_log_odds(logits.iter().map(|all| row_of(all, row, count)))
                }),
                edges: edges.map_or(0.0, |edges| edges.distance(sample)),
                angle: second_codes
                    .as_deref()
                    .map_or(0.0, |all| ops::angle(code, of(all))),
                ..measure_projection([sample, code, reconstruction], grid, (wanted, latent))
            };
            if let Some((of, jacobian)) = self.jacobian.as_ref().filter(|_| wanted.jacobian) {
                let (at, sigmoid) = if *of == JacobianOf::Decoder {
                    (code, self.sigmoid)
                } else {
                    (sample, None)
                };
                add_tangent(
                    &mut measurement,
                    &ops::tangent_gram(&jacobian.at(at)?, sample, reconstruction, sigmoid),
                    *of,
                );
            }
            Ok(measurement)
        });
        measurements.collect()
    }
}

fn row_of(all: &[f32], row: usize, rows: usize) -> &[f32] {
    &all[row * (all.len() / rows)..][..all.len() / rows]
}
