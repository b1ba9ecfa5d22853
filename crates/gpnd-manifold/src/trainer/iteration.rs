//! One iteration: its random numbers on the host, its work on the device, and its losses.

use super::Trainer;
use crate::critic::CriticLearner;
use crate::draws::{DeviceDraws, Draws, Item};
use crate::error::check;
use crate::random::{Stream, input_noise};
use crate::step::join;
use crate::{Losses, Result};
use candle_core::Tensor;
use gpnd_kernels::ops;
use rand::Rng;

/// A batch, or all samples on a GPU and the indices of the batch among them.
pub(super) enum Source<'a> {
    Batch(Tensor),
    Rows(&'a Tensor, &'a [usize]),
}

impl Trainer {
    pub(super) fn run(&mut self, source: Source, classes: &[usize], rate: f32) -> Result<()> {
        let mut rng = Stream::Iteration(self.iteration).open(self.seed);
        let mut draws = self.draw_inputs(classes, self.iteration, &mut rng)?;
        self.model
            .draw(classes.len(), &self.settings, &mut rng, &mut draws);
        let period = self.settings.adversary_only + 1;
        draws.push(
            Item::AdversaryRateAndStep,
            &[2],
            [rate, (self.iteration + 1) as f32],
        );
        let updates_autoencoder = self.iteration.is_multiple_of(period);
        if updates_autoencoder {
            draws.push(
                Item::AutoencoderRateAndStep,
                &[2],
                [rate, (self.iteration / period + 1) as f32],
            );
        }
        // A GPU replays an iteration with the same key. Added terms cannot be replayed.
        let mut key = None;
        if let Source::Rows(table, indices) = source {
            draws.push_integers(Item::Indices, indices.iter().copied());
            key = self.model.terms.is_empty().then_some((
                table.id(),
                indices.len(),
                updates_autoencoder,
            ));
        }

        let Self {
            replay,
            model,
            critic,
            settings,
            zero,
            ..
        } = self;
        replay.run(
            key,
            draws.values.len(),
            |input| input.copy_from_slice(&draws.values),
            |input| -> Result<_> {
                let drawn = DeviceDraws(&draws, input);
                let batch = match source {
                    Source::Batch(batch) => batch,
                    Source::Rows(table, _) => ops::gather_rows(table, &drawn.get(Item::Indices)?)?,
                };
                let input = with_noise(&batch, drawn)?;
                // On the CPU this also enters rayon's pool, where parallel loops start much faster.
                let (losses, critic_loss) = join(
                    zero.device(),
                    || model.step(&batch, &input, drawn, settings),
                    || {
                        critic
                            .as_mut()
                            .map(|critic| {
                                critic.update(&input, drawn, settings.critic_attack_radius)
                            })
                            .transpose()
                    },
                );
                let mut losses = Losses {
                    critic: critic_loss?,
                    ..losses?
                };
                Ok(losses
                    .each()
                    .map(|(_, loss)| loss.take().unwrap_or_else(|| zero.clone()))
                    .to_vec())
            },
        )?;
        self.iteration += 1;
        Ok(())
    }

    /// What changes the networks' inputs: the classes, the noise and the critic's warps.
    pub(super) fn draw_inputs(
        &self,
        classes: &[usize],
        first_warp: usize,
        rng: &mut impl Rng,
    ) -> Result<Draws> {
        let (mut draws, grid) = (Draws::default(), self.autoencoder().input());
        check(
            "a sample's class",
            classes.iter().max().map_or(0.0, |&class| class as f64),
            0.0..=(self.classes - 1) as f64,
        )?;
        draws.push_integers(Item::Classes, classes.iter().copied());
        if let Some(noise) = input_noise(&self.settings, classes.len(), grid.size(), rng) {
            draws.push(Item::Noise, &grid.batch(classes.len()), noise);
        }
        if self.critic.is_some() {
            CriticLearner::draw(classes.len(), first_warp, &mut draws);
        }
        Ok(draws)
    }

    pub(super) fn read_losses(&mut self) -> Result<Losses> {
        let mut scalars = Losses::default();
        for ((_, scalar), result) in scalars.each().into_iter().zip(self.replay.results()?) {
            *scalar = Some(result);
        }
        Ok(*self.latest.insert(scalars.read(self.iteration)?))
    }
}

pub(super) fn with_noise(batch: &Tensor, drawn: DeviceDraws) -> Result<Tensor> {
    Ok(drawn
        .find(Item::Noise)?
        .map_or(Ok(batch.clone()), |noise| {
            ops::add_scaled(batch, 1.0, &noise)
        })?)
}
