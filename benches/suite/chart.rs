//! Charts of horizontal bars.

use std::path::Path;

use anyhow::Result;
use plotters::{
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

pub const GOOD: RGBColor = RGBColor(0x1b, 0x6c, 0xb0);
pub const BAD: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
pub const OTHER: RGBColor = RGBColor(0x9a, 0xa0, 0xa6);

const WIDTH: i32 = 960;
const BARS_FROM: i32 = 560;
const LONGEST_BAR: i32 = 330;
const LINE: i32 = 22;

pub struct Bar {
    pub label: String,
    pub value: f64,
    pub color: RGBColor,
}

/// `rule` is a value to mark with a line. Bars are cut off at three times that, so that one far
/// above it does not flatten the rest.
pub fn draw(path: &Path, title: &str, bars: &[Bar], rule: Option<f64>) -> Result<()> {
    let height = LINE * (bars.len() as i32 + 3);
    let area = SVGBackend::new(path, (WIDTH as u32, height as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let write = |text: &str, size: i32, side, at| {
        let style = TextStyle::from(("sans-serif", size)).pos(Pos::new(side, VPos::Center));
        area.draw_text(text, &style, at)
    };
    write(title, 19, HPos::Center, (WIDTH / 2, LINE))?;
    let longest = bars.iter().map(|bar| bar.value).chain(rule).fold(f64::MIN_POSITIVE, f64::max);
    let longest = rule.map_or(longest, |rule| longest.min(3.0 * rule));
    let x = |value: f64| BARS_FROM + (value.min(longest) / longest * f64::from(LONGEST_BAR)) as i32;
    for (line, bar) in (2..).zip(bars) {
        let (y, end) = (line * LINE + LINE / 2, x(bar.value));
        write(&bar.label, 15, HPos::Right, (BARS_FROM - 8, y))?;
        area.draw(&Rectangle::new([(BARS_FROM, y - 8), (end, y + 8)], bar.color.filled()))?;
        write(&number(bar.value), 15, HPos::Left, (end.max(rule.map_or(0, x)) + 6, y))?;
    }
    if let Some(x) = rule.map(x) {
        area.draw(&PathElement::new([(x, 2 * LINE), (x, height - LINE)], BLACK))?;
    }
    Ok(area.present()?)
}

/// With digits enough to tell 1.531 from 1.53.
pub fn number(value: f64) -> String {
    let decimals = match value {
        ..10.0 => 3,
        10.0..100.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}
