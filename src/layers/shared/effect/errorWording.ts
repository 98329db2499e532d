// The two places that must parse the text of an Effect error, because no field has the information.

/** Effect reports a missing service as a plain defect, with no field that names it. */
export const missingServiceKey = (message: string): string | undefined =>
  /^Service not found: (.+?)(?: \(|$)/.exec(message)?.[1]

/**
 * By dotted field, the type that was wanted where text was given. It reads what `describeParseError` wrote, since a
 * plugin's `configure` reports its faults as text, and may come from another copy of Bridle.
 */
export const typesWantedIn = (problems: string): ReadonlyMap<string, string> =>
  new Map(
    [...problems.matchAll(/^(.*): Expected (number|boolean), actual "/gm)].map(([, field = "", type = ""]) => [
      field,
      type
    ])
  )
