use super::History;
use crate::explore::Dice;

/// Puts a value in a register if there is one, and returns what was there.
fn swap(register: &mut usize, value: &Option<usize>) -> usize {
    std::mem::replace(register, value.unwrap_or(*register))
}

/// A call's operation, its start, and its end with its result.
type Made = (Option<usize>, usize, Option<(usize, usize)>);

/// The definition itself: tries every order, and every choice of the calls with no result.
fn some_order_fits(register: usize, left: &[Made]) -> bool {
    let may_be_first = |index: usize| {
        let (op, start, end) = left[index];
        let (mut register, mut rest) = (register, left.to_vec());
        rest.remove(index);
        let result = swap(&mut register, &op);
        rest.iter().all(|other| other.2.is_none_or(|(end, _)| end > start))
            && end.is_none_or(|(_, recorded)| recorded == result)
            && some_order_fits(register, &rest)
    };
    left.iter().all(|call| call.2.is_none()) || (0..left.len()).any(may_be_first)
}

#[test]
fn the_verdict_is_that_of_trying_every_order() {
    let (mut dice, mut verdicts) = (Dice::new(1, 0), [0; 2]);
    for _ in 0..3000 {
        let (history, mut made, mut open) = (History::new(), Vec::<Made>::new(), Vec::new());
        for time in 0..12 {
            if open.is_empty() || (made.len() < 6 && dice.below(2) == 0) {
                let op = dice.below(3).checked_sub(1);
                open.push((made.len(), history.start("client", op)));
                made.push((op, time, None));
            } else if let (index, call) = open.remove(dice.below(open.len()))
                && let Some(result) = [Some(0), Some(0), Some(1), None][dice.below(4)]
            {
                call.returned(result);
                made[index].2 = Some((time, result));
            }
        }
        let verdict = some_order_fits(0, &made);
        assert_eq!(history.check(0, swap).is_ok(), verdict, "{made:?}");
        verdicts[usize::from(verdict)] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 300), "{verdicts:?}");
}

#[test]
fn a_long_history_with_one_stale_read_is_refused_at_that_read() {
    let history = History::new();
    for value in 1..=20_000 {
        let (write, read) = (history.start("writer", Some(value)), history.start("reader", None));
        write.returned(value - 1);
        read.returned(if value == 15_000 { 7 } else { value });
    }
    let why = history.check(0, swap).unwrap_err();
    assert!(
        why.ends_with("call 30000, reader: None returned 7, where the model gives 15000"),
        "{why}"
    );
}

#[test]
fn a_key_that_is_too_hard_to_settle_does_not_hide_one_that_is_wrong() {
    let history = History::new();
    let appends: Vec<_> = (0..30).map(|value| history.start("crowd", ("hard", value))).collect();
    appends.into_iter().for_each(|call| call.returned(true));
    for key in ["hard", "plain"] {
        history.start("last", (key, 0)).returned(false);
    }
    let append = |list: &mut Vec<u8>, &(_, value): &(&str, u8)| {
        list.push(value);
        true
    };
    assert!(history.check_by_key(|op| op.0, Vec::new(), append).unwrap_err().contains("plain"));
}
