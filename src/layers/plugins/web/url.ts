import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { Session } from "../../../services/Session.js"
import { WebError } from "../../../services/Web.js"

const maxUrlLength = 2_048

export const parseUrl = (text: string, base?: URL): Either.Either<URL, WebError> => {
  const invalid = (message: string): Either.Either<URL, WebError> =>
    Either.left(new WebError({ code: "INVALID_ARGS", message }))
  if (text.length > maxUrlLength) return invalid(`A URL has at most ${maxUrlLength} characters.`)
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    return invalid("A URL must start with http:// or https://.")
  if (url.username !== "" || url.password !== "") return invalid("A URL cannot hold a user name or a password.")
  url.hash = ""
  return Either.right(url)
}

export const requireNetwork: Effect.Effect<void, WebError, Session> = Effect.flatMap(Session, ({ permissions }) =>
  permissions.network === "off"
    ? new WebError({
        code: "NETWORK_OFF",
        message: "The network is off for this session. Only the person can turn it on."
      })
    : Effect.void
)
