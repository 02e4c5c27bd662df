(* The table of type declarations that gcwhy gets, in JSON. A type is null if it is unknown, a
   number for a parameter, or an array of a declaration's index and its arguments. *)

let quote text =
  let escape c =
    if c < ' ' || c = '"' || c = '\\' then Printf.sprintf "\\u%04x" (Char.code c)
    else String.make 1 c in
  "\"" ^ String.concat "" (List.map escape (List.of_seq (String.to_seq text))) ^ "\""

let array items = "[" ^ String.concat "," items ^ "]"
let record pairs = "{" ^ String.concat "," (List.map (fun (k, v) -> quote k ^ ":" ^ v) pairs) ^ "}"
let unknown = "null"
let instance index arguments = array (string_of_int index :: arguments)
let parameters count = List.init count string_of_int

(* Declarations refer to each other, so each gets its index first and its members later. *)
let pending = Queue.create ()
let declared = ref 0

let declare ?(path = "") name members =
  Queue.add (fun () -> record (("name", quote name) :: ("path", quote path) :: members ())) pending;
  incr declared;
  !declared - 1

let finish_declarations () =
  let finished = ref [] in
  while not (Queue.is_empty pending) do finished := Queue.pop pending () :: !finished done;
  array (List.rev !finished)

let field name ty = array [ name; ty ]
let unnamed = List.map (field unknown)
let constructor name tag fields = array [ name; string_of_int tag; array fields ]
let with_constructors kind list = [ ("kind", quote kind); ("constructors", array list) ]
let with_fields kind fields = with_constructors kind [ constructor unknown 0 fields ]

(* Constructors with and without fields are numbered separately. *)
let variant cases =
  let constants = ref 0 and blocks = ref 0 in
  let number (name, fields) =
    let counter = if fields = [] then constants else blocks in
    incr counter;
    constructor (quote name) (!counter - 1) fields in
  with_constructors "variant" (List.map number cases)

let tuple =
  memoize (fun size -> declare "" (fun () -> with_fields "tuple" (unnamed (parameters size))))
let arrow = lazy (declare "(_ -> _)" (fun () -> [ ("kind", quote "function") ]))

let predefined = memoize @@ fun name ->
  let self = !declared in
  declare ~path:name name @@ fun () ->
  match name with
  | "unit" -> variant [ ("()", []) ]
  | "bool" -> variant [ ("false", []); ("true", []) ]
  | "option" -> variant [ ("None", []); ("Some", unnamed [ "0" ]) ]
  | "list" -> variant [ ("[]", []); ("::", unnamed [ "0"; instance self [ "0" ] ]) ]
  | "bytes" -> [ ("kind", quote "string") ]
  | "int32" | "int64" | "nativeint" -> [ ("kind", quote "boxed int") ]
  | "iarray" -> [ ("kind", quote "array") ]
  | _ -> [ ("kind", quote name) ]
