import * as Predicate from "effect/Predicate"

/** Effect 4 marks its values with these keys. Effect 3 uses symbols. */
const marks = Object.entries({
  Schema: "~effect/Schema/Schema",
  Layer: "~effect/Layer",
  Redacted: "~effect/Redacted",
  Config: "~effect/Config",
  Effect: "~effect/Effect"
})

/** Gives the value back, unless it is Effect 4's, which would fail far from here and with no word of the cause. */
export const notEffect4 = <A>(value: A, what: string): A => {
  for (const [kind, mark] of marks) {
    if (!Predicate.hasProperty(value, mark)) continue
    throw new TypeError(
      `${what} is an Effect 4 ${kind}, and Bridle runs on Effect 3. Use "bridle/promises": see "Effect 4" in docs/promises.md.`
    )
  }
  return value
}

/** For a failed import. pnpm can link an `@effect` package to the application's Effect 4, which lacks what it imports. */
export const explainWrongEffect = (cause: unknown): never => {
  if (!(cause instanceof Error && /[/\\]\.pnpm[/\\].*effect[/\\]dist[/\\]|module 'effect\//.test(cause.message)))
    throw cause
  throw new Error(
    'One of Bridle\'s dependencies was linked to Effect 4. With pnpm, put "autoInstallPeers: false" in pnpm-workspace.yaml and install again.',
    { cause }
  )
}
