(* Lists the fields of each compilation unit's block with their names and types, and prints the
   answer. ocamlopt without Flambda puts the exported values first, then the other values of the top
   level, and then those of inner structures (see build_ident_map in its translmod.ml). *)

let has_field = function
  | Sig_value (_, { val_kind = Val_prim _; _ }, _) | Sig_module (_, Mp_absent, _, _, _) -> false
  | Sig_value _ | Sig_module _ | Sig_typext _ | Sig_class _ -> true
  | _ -> false

let item_name item = Ident.name (signature_item_id item)

let rec type_of_item scope = function
  | Sig_value (_, { val_type; _ }, _) -> convert scope [] [] val_type
  | Sig_module (id, _, { md_type; _ }, _, _) ->
    (match expand (inside scope (Ident.name id)) md_type with
     | home, Mty_signature signature ->
       let fields () = signature_fields home signature (as_module (lookup scope id)) in
       instance (declare home.name (fun () -> with_fields "module" (fields ()))) []
     | _ -> unknown)
  | _ -> unknown

and signature_fields scope signature implementation =
  let scope = nested scope in
  bind_signature scope signature implementation;
  List.filter has_field signature
  |> List.map (fun item -> field (quote (item_name item)) (type_of_item scope item))

(* The last item of each name in a structure is the one that a signature can export. *)
let last_items (structure : Typedtree.structure) =
  let visible = List.filter is_visible structure.str_type in
  let last = table (List.map (fun item -> (item_key item, item)) visible) in
  fun item -> match Hashtbl.find_opt last (item_key item) with
    | Some other -> Some (Ident.same (signature_item_id item) (signature_item_id other))
    | None -> None

(* `prefix` names the submodule, as in "Cache.". *)
let own_field scope prefix is_last item =
  let suffix = if is_last item = Some false then " (shadowed)" else "" in
  field (quote (prefix ^ item_name item ^ suffix)) (type_of_item scope item)

let inner_structure ~plain (expression : Typedtree.module_expr) =
  match expression.mod_desc with
  | Tmod_structure structure when plain -> Some structure
  | Tmod_constraint ({ mod_desc = Tmod_structure structure; _ }, _, _, _) -> Some structure
  | _ -> None

(* ocamlopt reserves fields for every inner structure, but leaves some of them unset. Those get no
   name: `module _ = struct ... end`, and a structure whose signature changes nothing. *)
let unset_unless is_stored fields =
  if is_stored then fields else List.map (fun _ -> field unknown unknown) fields

let has_needless_signature (expression : Typedtree.module_expr) =
  match expression.mod_desc with Tmod_constraint (_, _, _, Tcoerce_none) -> true | _ -> false

(* The idents that an item of a structure binds, as far as they have fields. *)
let bound_idents (item : Typedtree.structure_item) =
  let of_signature signature = List.map signature_item_id (List.filter has_field signature) in
  match item.str_desc with
  | Tstr_value (_, bindings) -> Typedtree.let_bound_idents bindings
  | Tstr_typext { tyext_constructors; _ } ->
    List.map (fun c -> c.Typedtree.ext_id) tyext_constructors
  | Tstr_exception { tyexn_constructor; _ } -> [ tyexn_constructor.ext_id ]
  | Tstr_module { mb_id; mb_presence = Mp_present; _ } -> Option.to_list mb_id
  | Tstr_recmodule bindings -> List.filter_map (fun b -> b.Typedtree.mb_id) bindings
  | Tstr_class classes -> List.map (fun (c, _) -> c.Typedtree.ci_id_class) classes
  | Tstr_open { open_bound_items = signature; _ } | Tstr_include { incl_type = signature; _ } ->
    of_signature signature
  | _ -> []

(* The fields for the structure that an item contains, if it is written out there. *)
let rec inner_fields scope prefix (item : Typedtree.structure_item) =
  let fields scope prefix = Option.fold ~none:[] ~some:(all_fields scope prefix) in
  match item.str_desc with
  | Tstr_module { mb_id; mb_presence = Mp_present; mb_expr; _ } when mb_id <> None || prefix = "" ->
    let name = Option.fold ~none:"_" ~some:Ident.name mb_id in
    Option.iter (fun id -> ignore (as_module (lookup scope id))) mb_id; (* binds the inner idents *)
    fields (inside scope name) (prefix ^ name ^ ".") (inner_structure ~plain:true mb_expr)
    |> unset_unless (mb_id <> None && not (has_needless_signature mb_expr))
  | Tstr_open { open_expr = { mod_desc = Tmod_structure structure; _ }; _ } ->
    all_fields scope prefix structure
  | Tstr_include { incl_mod; _ } ->
    fields scope prefix (inner_structure ~plain:stores_included_structure incl_mod)
    |> unset_unless (stores_included_structure || not (has_needless_signature incl_mod))
  | _ -> []

and all_fields scope prefix (structure : Typedtree.structure) =
  let key = Ident.unique_name and is_last = last_items structure in
  let items = table (List.map (fun i -> (key (signature_item_id i), i)) structure.str_type) in
  structure.str_items |> List.concat_map @@ fun item ->
  let own id = own_field scope prefix is_last (Hashtbl.find items (key id)) in
  List.map own (bound_idents item) @ inner_fields scope prefix item

let hidden_fields interface (scope, (structure : Typedtree.structure)) =
  let exported = table (List.map (fun i -> (item_key i, ())) (List.filter has_field interface)) in
  let is_last = last_items structure in
  let is_hidden item = not (is_last item = Some true && Hashtbl.mem exported (item_key item)) in
  let own = List.filter (fun item -> has_field item && is_hidden item) structure.str_type in
  List.map (own_field scope "" is_last) own
  @ List.concat_map (inner_fields scope "") structure.str_items

let describe_unit (name, (_, implementation_digest)) =
  if implementation_digest = "" then None
  else
    load_unit name |> Option.map @@ fun { interface; source; value } ->
    let exported = signature_fields (unit_scope name) interface value in
    let hidden = Option.bind source (attempt (hidden_fields interface)) in
    record [ ("name", quote name); ("exported", array exported);
             ("hidden", array (Option.value hidden ~default:[])) ]

let () =
  let units = array (List.filter_map describe_unit units) in
  let declarations = finish_declarations () in
  let names list = array (List.rev_map quote !list) in
  print_string (record [ ("units", units); ("declarations", declarations);
                         ("stale", names stale); ("missing", names missing);
                         ("libraries", array (List.map quote (Lazy.force library_directories))) ])
