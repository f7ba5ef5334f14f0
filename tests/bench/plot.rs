//! The plot in `docs/benchmarks.md`.

use std::error::Error;
use std::path::Path;

use plotters::prelude::*;

const COLOURS: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0)];

pub fn gain_against_calls(file: &Path, lines: &[(&str, Vec<(f64, f64)>)], ceiling: f64) -> Result<(), Box<dyn Error>> {
    let most_calls = 1.05 * lines.iter().flat_map(|(_, points)| points).map(|(calls, _)| *calls).fold(0.0, f64::max);
    let canvas = SVGBackend::new(file, (720, 420)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .caption("True gain against calls (simulated)", ("sans-serif", 22))
        .margin(16)
        .set_left_and_bottom_label_area_size(52)
        .build_cartesian_2d(0.0..most_calls, 0.0..1.1 * ceiling)?;
    let whole = |value: &f64| format!("{value:.0}");
    chart
        .configure_mesh()
        .max_light_lines(0)
        .label_style(("sans-serif", 16))
        .x_desc("calls made")
        .y_desc("points gained by best")
        .x_label_formatter(&whole)
        .y_label_formatter(&whole)
        .draw()?;
    let limit = ("the most there is to gain".to_owned(), vec![(0.0, ceiling), (most_calls, ceiling)], BLACK, 0);
    let gates =
        lines.iter().zip(COLOURS).map(|((gate, points), colour)| (format!("--gate {gate}"), points.clone(), colour, 3));
    for (label, points, colour, dot) in gates.chain([limit]) {
        let style = colour.filled().stroke_width(2);
        let line = chart.draw_series(LineSeries::new(points, style).point_size(dot))?;
        line.label(label).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::LowerRight).label_font(("sans-serif", 16)).background_style(WHITE).draw()?;
    Ok(canvas.present()?)
}
