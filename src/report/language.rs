//! The language of `evolve`'s report. Models write their part in any; the fixed words come in eight.

use std::sync::LazyLock;

use regex::Regex;

/// Languages that have no fixed words here, and that a line may ask for all the same.
const OTHERS: &str = "Arabic Bengali Bulgarian Catalan Croatian Czech Danish Dutch Estonian Finnish Greek Gujarati Hebrew Hindi \
    Hungarian Indonesian Italian Latvian Lithuanian Malay Marathi Norwegian Persian Polish Punjabi Romanian Russian Serbian Slovak \
    Slovene Swedish Tagalog Tamil Telugu Thai Turkish Ukrainian Urdu Vietnamese";
/// A line that says how to answer, in any of the eight.
static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = "respond|response|repl[yi]|answer|speak|talk|communicat|language|report|応答|回答|返答|返信|答え|会話|言語|回复|\
        交流|语言|답|한국어로|respond[ea]|idioma|répond|langue|antwort|sprache|sprich";
    Regex::new(&format!("(?i){verbs}")).expect("valid")
});

pub struct Words {
    /// In English, then as its speakers and their neighbours write it.
    names: &'static [&'static str],
    /// Kept, reverted, skipped and unmeasured.
    pub verdicts: [&'static str; 4],
    pub round: &'static str,
    pub severity: &'static str,
    pub coverage: &'static str,
    /// Promoted, unconfirmed, and neither.
    pub outcomes: [&'static str; 3],
    pub fresh_prompts: &'static str,
}

const LANGUAGES: [Words; 8] = [
    Words {
        names: &["English", "英語", "英文", "영어", "inglés", "anglais", "Englisch", "inglês"],
        verdicts: ["kept", "reverted", "skipped", "unmeasured"],
        round: "round",
        severity: "severity",
        coverage: "prompts of the pool used",
        outcomes: ["promoted", "unconfirmed", "no gain"],
        fresh_prompts: "fresh prompts won-lost-tied",
    },
    Words {
        names: &["Japanese", "日本語"],
        verdicts: ["採用", "差し戻し", "スキップ", "測定不能"],
        round: "ラウンド",
        severity: "深刻度",
        coverage: "使用したプロンプト",
        outcomes: ["昇格", "未確認", "改善なし"],
        fresh_prompts: "新しいプロンプトでの勝ち-負け-引き分け",
    },
    Words {
        names: &["Chinese", "Mandarin", "中文", "汉语"],
        verdicts: ["保留", "回退", "跳过", "未测得"],
        round: "轮次",
        severity: "严重程度",
        coverage: "已使用的提示词",
        outcomes: ["已晋升", "未确认", "无改进"],
        fresh_prompts: "新提示词上的胜-负-平",
    },
    Words {
        names: &["Korean", "한국어"],
        verdicts: ["유지", "되돌림", "건너뜀", "측정 불가"],
        round: "라운드",
        severity: "심각도",
        coverage: "사용한 프롬프트",
        outcomes: ["승격", "미확인", "개선 없음"],
        fresh_prompts: "새 프롬프트 승-패-무",
    },
    Words {
        names: &["Spanish", "español", "castellano"],
        verdicts: ["conservada", "revertida", "omitida", "sin medir"],
        round: "ronda",
        severity: "gravedad",
        coverage: "prompts usados",
        outcomes: ["promovida", "sin confirmar", "sin mejora"],
        fresh_prompts: "prompts nuevos ganados-perdidos-empatados",
    },
    Words {
        names: &["French", "français"],
        verdicts: ["conservé", "annulé", "ignoré", "non mesuré"],
        round: "tour",
        severity: "gravité",
        coverage: "prompts utilisés",
        outcomes: ["promu", "non confirmé", "aucun gain"],
        fresh_prompts: "nouveaux prompts gagnés-perdus-nuls",
    },
    Words {
        names: &["German", "Deutsch"],
        verdicts: ["behalten", "verworfen", "übersprungen", "nicht gemessen"],
        round: "Runde",
        severity: "Schweregrad",
        coverage: "verwendete Prompts",
        outcomes: ["übernommen", "unbestätigt", "kein Gewinn"],
        fresh_prompts: "neue Prompts gewonnen-verloren-unentschieden",
    },
    Words {
        names: &["Portuguese", "português"],
        verdicts: ["mantida", "revertida", "ignorada", "não medida"],
        round: "rodada",
        severity: "gravidade",
        coverage: "prompts usados",
        outcomes: ["promovida", "não confirmada", "sem ganho"],
        fresh_prompts: "prompts novos ganhos-perdidos-empatados",
    },
];

/// English for a language that has none.
pub fn words(language: Option<&str>) -> &'static Words {
    LANGUAGES.iter().find(|words| language.is_some_and(|it| words.names.contains(&it))).unwrap_or(&LANGUAGES[0])
}

/// The first language that is named on a line which says how to answer.
pub fn asked_for(instructions: &str) -> Option<&'static str> {
    let own = LANGUAGES.iter().flat_map(|words| words.names.iter().map(|name| (*name, words.names[0])));
    let names: Vec<(&str, &str)> = own.chain(OTHERS.split(' ').map(|name| (name, name))).collect();
    instructions.lines().filter(|line| ORDER.is_match(line)).find_map(|line| {
        let line = line.to_lowercase();
        let is_edge = |c: Option<char>| c.is_none_or(|c| !c.is_ascii_alphabetic());
        let place = |name: &str| {
            let is_word =
                |at: &usize| is_edge(line[..*at].chars().last()) && is_edge(line[at + name.len()..].chars().next());
            line.find(name).filter(is_word)
        };
        names.iter().filter_map(|(name, language)| Some((place(&name.to_lowercase())?, *language))).min().map(|it| it.1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_names_the_language_and_a_mere_mention_does_not() {
        for (text, language) in [
            ("# Notes\nAlways respond in Japanese, and keep code comments in English.", Some("Japanese")),
            ("常に日本語で回答してください。", Some("Japanese")),
            ("Antworte immer auf Deutsch.", Some("German")),
            ("Reply in Italian.", Some("Italian")),
            ("We sell French wine.\nReplies are polished.", None),
        ] {
            assert_eq!(asked_for(text), language, "{text}");
        }
    }
}
