import { FetchHttpClient, HttpClient, HttpClientRequest } from "@effect/platform"
import { Config, Effect } from "effect"

/** One repository's pull requests. The token stays here: no session sees it. */
export class GitHub extends Effect.Service<GitHub>()("GitHub", {
  dependencies: [FetchHttpClient.layer],
  effect: Effect.gen(function* () {
    const api = yield* Config.withDefault(Config.string("GITHUB_API_URL"), "https://api.github.com")
    const repository = yield* Config.string("GITHUB_REPOSITORY")
    const token = yield* Config.redacted("GITHUB_TOKEN")
    const client = (yield* HttpClient.HttpClient).pipe(
      HttpClient.mapRequest(HttpClientRequest.prependUrl(`${api}/repos/${repository}/pulls/`)),
      HttpClient.mapRequest(HttpClientRequest.bearerToken(token)),
      HttpClient.filterStatusOk
    )
    return {
      repository,
      diff: (pull: number) =>
        Effect.flatMap(client.get(`${pull}`, { accept: "application/vnd.github.diff" }), (response) => response.text),
      review: (pull: number, body: string) =>
        HttpClientRequest.post(`${pull}/reviews`).pipe(
          HttpClientRequest.bodyUnsafeJson({ event: "COMMENT", body }),
          client.execute,
          Effect.asVoid
        )
    }
  })
}) {}
