//! Any bytes as WKB.
#![no_main]

use marquetry::geometry::Geometry;
use marquetry::predicate::Filter;
use marquetry::{Column, col};

libfuzzer_sys::fuzz_target!(|wkb: &[u8]| {
    let Ok(shape) = Geometry::parse(wkb) else { return };
    let text = shape.to_string();
    assert_eq!(text.matches('(').count(), text.matches(')').count());

    // A row passes a test or its negation, and on the plane not both.
    let column = Column::from_values([wkb]).unwrap();
    let meets = col("g").box_intersects(170.0, -10.0, -100.0, 60.0);
    for annotation in ["GEOMETRY", "GEOGRAPHY"] {
        let schema = format!("message m {{ required binary g ({annotation}); }}").parse().unwrap();
        let [passes, fails] = [meets.clone(), !meets.clone()].map(|predicate| {
            Filter::new(&predicate, &schema).unwrap().tests()[0].evaluate(&column).unwrap().get(0)
        });
        assert!(passes != fails || passes && annotation == "GEOGRAPHY");
    }
});
