// The types that all modules share. Those of the API come from openapi.d.ts, which
// `npm run lint` generates from ../openapi.yaml.

import type { components, paths } from "./openapi.js";

type Method = "get" | "post";

type Routes = {
  [P in keyof paths]: {
    [M in Method]: paths[P][M] extends { responses: unknown } ? `${Uppercase<M>} ${P}` : never;
  }[Method];
}[keyof paths];

type Operation<R> = R extends `${infer M} ${infer P extends keyof paths}`
  ? NonNullable<paths[P][Lowercase<M> & Method]>
  : never;

type JSONOf<T> = T extends { content: { "application/json": infer Body } } ? Body : never;

type Member<T, K extends string> = K extends keyof T ? NonNullable<T[K]> : never;

type PathOption<Path> = [Path] extends [never] ? { path?: never } : { path: Path };

declare global {
  type Schema<Name extends keyof components["schemas"]> = components["schemas"][Name];

  /** A method and a path of the API, such as "GET /v1/streams/{stream}". */
  type Route = Routes;

  type Reply<R extends Route> = JSONOf<
    Member<Operation<R>, "responses">[200 & keyof Member<Operation<R>, "responses">]
  >;

  type CallOptions<R extends Route> = PathOption<Member<Member<Operation<R>, "parameters">, "path">> & {
    query?: Member<Member<Operation<R>, "parameters">, "query">;
    json?: JSONOf<Member<Operation<R>, "requestBody">>;
    body?: Blob;
    headers?: [string, string][];
  };

  /** Attributes, listeners (on...), a `key` that identifies it among its siblings, and a `mounted` hook. */
  type Props = Record<string, string | number | boolean | undefined | ((event: Event) => void)>;

  interface Tag {
    name: string;
    props: Props;
    children: View[];
  }

  /** What to draw. A string is always text. */
  type View = Tag | string | number | false | null | undefined | View[];

  /** Something that is loaded, and kept fresh. After a failure it keeps its last value, unless that is gone. */
  interface Resource<T> {
    value: T | undefined;
    error: Error | undefined;
    refresh: () => void;
  }

  interface ListQuery {
    search: string;
    offset: number;
    limit: number;
  }

  interface Column<Row> {
    title: string;
    cell: (row: Row) => View;
    /** A number is set to the right; a control has no visible title. */
    kind?: "number" | "control" | "wide";
  }
}
