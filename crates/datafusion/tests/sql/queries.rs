//! The TPC-H queries, from the templates in `tpchgen`.

/// What takes the place of `:1`, `:2` and so on in each query.
const PARAMETERS: [&str; 22] = [
    "90",
    "15|BRASS|EUROPE",
    "BUILDING|1995-03-15",
    "1993-07-01",
    "ASIA|1994-01-01",
    "1994-01-01|0.06|24",
    "FRANCE|GERMANY",
    "BRAZIL|AMERICA|ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY|0.0001",
    "MAIL|SHIP|1994-01-01",
    "special|requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
    "Brand#22|MED BOX",
    "280",
    "Brand#12|Brand#23|Brand#34|1|10|20",
    "forest|1994-01-01|CANADA",
    "SAUDI ARABIA",
    "13|31|23|29|30|18|17",
];

/// Query `number`, which may be several statements.
pub fn tpch(number: usize) -> String {
    let template = tpchgen::q_and_a::queries::query(number as i32).expect("there are 22");
    let template = template
        .replace(" (3)", "")
        .replace(":s", "")
        .replace(":2 - 0.01 and :2 + 0.01", "0.05 and 0.07");
    let parameters = Vec::from_iter(PARAMETERS[number - 1].split('|').zip(1..));
    parameters
        .iter()
        .rfold(template, |sql, (value, place)| sql.replace(&format!(":{place}"), value))
}
