(* Evaluates the module language, to find the declaration behind each type. Signatures are seen
   through, and functors are applied to their arguments, so that few types stay abstract. *)

open Types

type meaning =
  | Type of int Lazy.t (* the index of a declaration *)
  | Module of value Lazy.t
  | Module_type of scope * module_type

and value =
  | Items of (string * meaning) list (* by item_key, the latest first *)
  | Functor of (string -> value -> value) (* takes the name of the result *)
  | Opaque

(* `name` is what the user calls the current module, and `path` is where its source is. *)
and scope = {
  idents : (string, meaning) Hashtbl.t;
  outer : scope option;
  name : string;
  path : string;
}

let nested scope = { scope with idents = Hashtbl.create 16; outer = Some scope }
let inside scope name =
  { scope with name = scope.name ^ "." ^ name; path = scope.path ^ "." ^ name }
let unit_scope name = { idents = Hashtbl.create 64; outer = None; name; path = name }
let bind scope id meaning = Hashtbl.replace scope.idents (Ident.unique_name id) meaning

let rec lookup scope id =
  match Hashtbl.find_opt scope.idents (Ident.unique_name id) with
  | None -> Option.bind scope.outer (fun outer -> lookup outer id)
  | found -> found

(* Each kind of item has its own namespace. *)
let item_key item =
  let kind = match item with
    | Sig_value _ -> "val " | Sig_type _ -> "type " | Sig_module _ -> "module "
    | Sig_modtype _ -> "sig " | Sig_typext _ -> "exception " | Sig_class _ -> "class "
    | Sig_class_type _ -> "class type " in
  kind ^ Ident.name (signature_item_id item)

(* The items of `open struct ... end` are not visible outside their structure. *)
let is_visible = function
  | Sig_value (_, _, v) | Sig_type (_, _, _, v) | Sig_typext (_, _, _, v)
  | Sig_module (_, _, _, _, v) | Sig_modtype (_, _, v) | Sig_class (_, _, _, v)
  | Sig_class_type (_, _, _, v) -> v = Exported

let member key = function Items items -> List.assoc_opt key items | _ -> None
let apply f name argument = match f with Functor f -> f name argument | _ -> Opaque

let as_module = function
  | Some (Module value) -> (try Lazy.force value with Lazy.Undefined -> Opaque)
  | _ -> Opaque

let items_of scope signature =
  let meaning item =
    Option.map (fun m -> (item_key item, m)) (lookup scope (signature_item_id item)) in
  Items (List.rev (List.filter_map meaning (List.filter is_visible signature)))

type compilation_unit = {
  interface : signature;
  source : (scope * Typedtree.structure) option;
  value : value;
}

let loaded_units = Hashtbl.create 64
let applications = ref []

let rec resolve scope kind : Path.t -> meaning option = function
  | Pident id when Ident.persistent id ->
    Option.map (fun found -> Module (lazy found.value)) (load_unit (Ident.name id))
  | Pident id when Ident.is_predef id -> Some (Type (lazy (predefined (Ident.name id))))
  | Pident id -> lookup scope id
  | Pdot (parent, name) -> member (kind ^ name) (module_at scope parent)
  | Papply (f, argument) ->
    Some (Module (lazy (apply_once (Path.name f) (module_at scope f) (module_at scope argument))))
  | _ -> None

and module_at scope path = as_module (resolve scope "module " path)

and apply_once name f argument =
  match List.find_opt (fun (g, a, _) -> g == f && a == argument) !applications with
  | Some (_, _, result) -> result
  | None ->
    let result = apply f name argument in
    applications := (f, argument, result) :: !applications;
    result

(* `variables` has the types that are parameters. `outer` has the types that enclose this one, with
   what stands for each if it recurs. *)
and convert scope variables outer ty =
  let find list = List.find_opt (fun (other, _) -> same_type ty other) list in
  let convert_all = List.map (convert scope variables ((ty, unknown) :: outer)) in
  match (find outer, desc ty) with
  | Some (_, recurring), _ -> recurring
  | _, Tvar _ -> Option.fold ~none:unknown ~some:snd (find variables)
  | _, other when is_function other -> instance (Lazy.force arrow) []
  | _, Ttuple types -> instance (tuple (List.length types)) (convert_all (tuple_types types))
  | _, Tpoly (body, _) -> convert scope variables outer body
  | _, Tconstr (path, arguments, _) ->
    (match resolve scope "type " path with
     | Some (Type index) -> instance (Lazy.force index) (convert_all arguments)
     | _ -> unknown)
  | _, Tvariant row ->
    let tags = List.map (fun (tag, _) -> "`" ^ tag) (row_fields row) in
    let name = "[ " ^ String.concat " | " tags ^ " ]" in
    let self = instance !declared (parameters (List.length variables)) in
    ignore (declare name (fun () -> polyvariant scope variables ((ty, self) :: outer) row));
    self
  | _ -> unknown

and polyvariant scope variables outer row =
  let case (tag, presence) =
    tag_arguments presence |> Option.map @@ fun types ->
    let fields = unnamed (List.map (convert scope variables outer) types) in
    constructor (quote tag) (Btype.hash_variant tag) fields in
  with_constructors "polyvariant" (List.filter_map case (row_fields row))

and members_of scope declaration =
  let numbered = List.mapi (fun i ty -> (ty, string_of_int i)) in
  let variables = numbered declaration.type_params in
  let labelled variables =
    List.map (fun l -> field (quote (Ident.name l.ld_id)) (convert scope variables [] l.ld_type)) in
  let case c =
    (* A GADT's constructor has its own variables. Those that its result lacks are existential. *)
    let variables = match Option.map desc c.cd_res with
      | Some (Tconstr (_, arguments, _)) -> numbered arguments
      | _ -> variables in
    (Ident.name c.cd_id, match c.cd_args with
      | Cstr_tuple types -> unnamed (List.map (convert scope variables []) types)
      | Cstr_record labels -> labelled variables labels) in
  let flag name = [ (name, "true") ] in
  match (declaration.type_manifest, declaration.type_kind) with
  | Some ty, _ ->
    (match desc ty with
     | Tvariant row -> polyvariant scope variables [] row
     | _ -> [ ("alias", convert scope variables [] ty) ])
  | None, Type_record (labels, form) ->
    with_fields "record" (labelled variables labels)
    @ (match form with Record_float -> flag "flat" | Record_unboxed _ -> flag "unboxed" | _ -> [])
  | None, Type_variant (cases, form) ->
    variant (List.map case cases) @ if form = Variant_unboxed then flag "unboxed" else []
  | None, _ -> []

(* Binds the items of a signature to those of its implementation, or else to what it declares. *)
and bind_signature scope signature implementation =
  signature |> List.iter @@ fun item ->
  let id = signature_item_id item in
  let own = inside scope (Ident.name id) in
  match ((if is_visible item then member (item_key item) implementation else None), item) with
  | Some meaning, _ -> bind scope id meaning
  | None, Sig_type (_, declaration, _, _) ->
    (* OCaml 5 leaves Atomic.t abstract even in its source. It is the record of OCaml 4. *)
    let members () =
      if own.path = "Stdlib__Atomic.t" then with_fields "record" [ field (quote "v") "0" ]
      else members_of scope declaration in
    bind scope id (Type (lazy (declare ~path:own.path own.name members)))
  | None, Sig_module (_, _, { md_type; _ }, _, _) ->
    bind scope id (Module (lazy (of_type own md_type)))
  | None, Sig_modtype (_, { mtd_type = Some ty; _ }, _) -> bind scope id (Module_type (scope, ty))
  | None, _ -> ()

(* Replaces the name of a module type by its definition, which has another scope. *)
and expand scope = function
  | Mty_ident path as ty ->
    (match resolve scope "sig " path with
     | Some (Module_type (home, ty)) -> expand { home with name = scope.name; path = scope.path } ty
     | _ -> (scope, ty))
  | ty -> (scope, ty)

(* A module of which only the type is known. *)
and of_type scope ty =
  match expand scope ty with
  | scope, Mty_signature signature ->
    let scope = nested scope in
    bind_signature scope signature Opaque;
    items_of scope signature
  | scope, Mty_functor (parameter, result) ->
    let id = match parameter with Named (id, _) -> id | Unit -> None in
    make_functor scope id (fun scope -> of_type scope result)
  | scope, Mty_alias path -> module_at scope path
  | _ -> Opaque

and make_functor scope parameter body =
  Functor (fun name argument ->
      let scope = { (nested scope) with name } in
      Option.iter (fun id -> bind scope id (Module (lazy argument))) parameter;
      body scope)

and evaluate scope (expression : Typedtree.module_expr) =
  let value = match (expression.mod_desc, application expression.mod_desc) with
    | Tmod_ident (path, _), _ -> module_at scope path
    | Tmod_structure structure, _ -> evaluate_structure scope structure
    | Tmod_constraint (inner, _, _, _), _ -> evaluate scope inner
    | Tmod_functor (parameter, body), _ ->
      let id = match parameter with Named (id, _, _) -> id | Unit -> None in
      make_functor scope id (fun scope -> evaluate scope body)
    | _, Some (f, argument) ->
      (* Without a name of its own, the argument's type `t` would pass for the result's. *)
      let argument = Option.map (evaluate (inside scope "(argument)")) argument in
      apply (evaluate scope f) scope.name (Option.value argument ~default:Opaque)
    | _ -> Opaque in
  match value with Opaque -> of_type scope expression.mod_type | _ -> value

and evaluate_structure scope (structure : Typedtree.structure) =
  let bind_module ({ mb_id; mb_expr; _ } : Typedtree.module_binding) =
    mb_id |> Option.iter @@ fun id ->
    bind scope id (Module (lazy (evaluate (inside scope (Ident.name id)) mb_expr))) in
  let bind_all signature expression =
    let visible = function
      | Sig_type (id, d, r, _) -> Sig_type (id, d, r, Exported)
      | Sig_module (id, p, d, r, _) -> Sig_module (id, p, d, r, Exported)
      | item -> item in
    if signature <> [] then
      bind_signature scope (List.map visible signature) (evaluate scope expression) in
  bind_signature scope structure.str_type Opaque;
  structure.str_items |> List.iter (fun (item : Typedtree.structure_item) ->
      match item.str_desc with
      | Tstr_module binding -> bind_module binding
      | Tstr_recmodule bindings -> List.iter bind_module bindings
      | Tstr_include { incl_type; incl_mod; _ } -> bind_all incl_type incl_mod
      | Tstr_open { open_bound_items; open_expr; _ } -> bind_all open_bound_items open_expr
      | _ -> ());
  items_of scope structure.str_type

and load_unit name =
  if not (Hashtbl.mem loaded_units name) then begin
    Hashtbl.add loaded_units name None;
    interface name |> Option.iter @@ fun interface ->
    let scope = unit_scope name in
    let source = Option.map (fun structure -> (scope, structure)) (implementation name) in
    let value = match source with
      | Some (_, structure) -> evaluate_structure scope structure
      | None -> of_type scope (Mty_signature interface) in
    Hashtbl.replace loaded_units name (Some { interface; source; value })
  end;
  Hashtbl.find loaded_units name
