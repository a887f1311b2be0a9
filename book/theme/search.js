// Teaches mdBook's search to find flags and messages. Its index drops dashes, common words and the
// order of words, which leaves nothing of `--from`, and little of "the address is in use".

/**
 * @typedef {{title: string, body: string, breadcrumbs: string}} Section
 * @typedef {{ref: string, score: number, doc: Section}} Result
 */

(() => {
  /** What mdBook's own scripts define. finish.py has the one that searches run after this one. */
  const mdbook = /** @type {any} */ (window);
  const isCommon = (/** @type {string} */ word) => !mdbook.elasticlunr.stopWordFilter(word);

  /** A pasted message is found by this many of its words in a row, since the rest may be a port or a path. */
  const SHORTEST_PART = 3;
  const PAGE_OF_FLAGS = "command.html";

  /** A flag keeps its dashes, and an address is one word. @param {string} text */
  const wordsOf = (text) => [...text.toLowerCase().matchAll(/--\w[\w-]*|\d[\d.:]*\d|\w+/g)];

  /**
   * The longest run of the query's words that a text has in that order, and the offset where it ends.
   * @param {string[]} query
   * @param {string} text
   */
  function longestRun(query, text) {
    let best = { length: 0, end: 0 };
    let runs = query.map(() => 0); // The length of the run that ends at each word of the query.
    for (const { 0: word, index } of wordsOf(text)) {
      runs = query.map((wanted, at) => (wanted === word ? (runs[at - 1] ?? 0) + 1 : 0));
      runs.forEach((length, at) => {
        if (length > best.length && !query.slice(at + 1 - length, at + 1).every(isCommon)) {
          best = { length, end: index };
        }
      });
    }
    return best;
  }

  /**
   * Puts the sections that quote the query ahead of those that only have some of its words.
   * @param {string[]} query
   * @param {Record<string, Section>} sections
   * @param {Result[]} byWords
   * @returns {Result[]}
   */
  function quotesFirst(query, sections, byWords) {
    const isFlag = query[0]?.startsWith("--");
    if (query.length < 2 && !isFlag) return byWords;
    const scores = new Map(byWords.map(({ ref, score }) => [ref, score]));
    const quotes = Object.entries(sections).flatMap(([ref, doc]) => {
      const { length, end } = longestRun(query, doc.body);
      const inTitle = longestRun(query, doc.title).length === query.length;
      if (!inTitle && length < Math.min(query.length, SHORTEST_PART)) return [];
      const explains = inTitle || (isFlag && mdbook.search.doc_urls[ref].startsWith(PAGE_OF_FLAGS));
      const rank = (inTitle ? query.length : length) + (explains ? 0.5 : 0);
      // The excerpt under a result is cut from its body, so leave only what is around the quote.
      const body = doc.body.slice(doc.body.lastIndexOf(" ", end - 70) + 1, end + 300);
      return [{ ref, rank, score: scores.get(ref) ?? 0, doc: { ...doc, body } }];
    });
    quotes.sort((a, b) => b.rank - a.rank || b.score - a.score);
    return [...quotes, ...byWords.filter(({ ref }) => !quotes.some((quote) => quote.ref === ref))];
  }

  const index = mdbook.elasticlunr.Index.prototype;
  const searchWords = index.search;
  index.search = function (/** @type {string} */ text, /** @type {object} */ options) {
    const query = wordsOf(text).map(([word]) => word);
    return quotesFirst(query, this.documentStore.docs, searchWords.call(this, text, options));
  };

  // The page that a result leads to would mark every "in" and "the", even inside other words.
  const address = new URL(location.href);
  const marked = address.searchParams.get("highlight")?.split(" ");
  if (marked) {
    const rare = marked.filter((word) => !isCommon(word.toLowerCase()));
    address.search = `highlight=${encodeURIComponent(rare.join(" "))}`;
    history.replaceState(null, "", address);
  }
})();
