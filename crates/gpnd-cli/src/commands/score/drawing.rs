//! Heat maps, as the results come.

use crate::commands::FAILURES_NAMED;
use crate::console;
use anyhow::{Result, ensure};
use gpnd_core::Explanation;
use gpnd_eval::HeatMaps;

/// The pixels of the heat maps that wait, so that several can be drawn side by side.
const PIXELS_WAITING: usize = 1 << 21;

/// Writes heat maps as their explanations come, and goes on past one that cannot be written.
pub struct Drawing {
    heat_maps: HeatMaps,
    waiting: Vec<(usize, Explanation)>,
    failed: usize,
}

impl Drawing {
    pub fn new(heat_maps: HeatMaps) -> Self {
        Self {
            heat_maps,
            waiting: Vec::new(),
            failed: 0,
        }
    }

    pub fn add(&mut self, index: usize, explanation: Explanation) {
        let is_enough = (self.waiting.len() + 1) * explanation.heat.len() >= PIXELS_WAITING;
        self.waiting.push((index, explanation));
        if is_enough {
            self.draw();
        }
    }

    fn draw(&mut self) {
        let failures = self.heat_maps.draw(&std::mem::take(&mut self.waiting));
        let unnamed = FAILURES_NAMED.saturating_sub(self.failed);
        failures.iter().take(unnamed).for_each(console::error);
        self.failed += failures.len();
    }

    pub fn finish(mut self, total: usize) -> Result<()> {
        self.draw();
        ensure!(
            self.failed == 0,
            "{} of {total} heat maps could not be written",
            self.failed
        );
        Ok(())
    }
}
