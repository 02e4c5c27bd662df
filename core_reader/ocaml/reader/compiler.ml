(* What differs between versions of compiler-libs. A line that starts with a range of versions is
   left out for the other versions. The range includes its start, but not its end. *)

(*    -4.14*) let desc ty = (Btype.repr ty).Types.desc
(*4.14-    *) let desc = Types.get_desc
(*    -4.14*) let same_type a b = Btype.repr a == Btype.repr b
(*4.14-    *) let same_type = Types.eq_type
(*    -4.14*) let row_fields row = (Btype.row_repr row).Types.row_fields
(*4.14-    *) let row_fields = Types.row_fields
(*    -5.2 *) let load_path cmt = cmt.Cmt_format.cmt_loadpath
(*5.2 -    *) let load_path { Cmt_format.cmt_loadpath = path; _ } = path.visible @ path.hidden
(*    -5.4 *) let tuple_types types = types
(*5.4 -    *) let tuple_types labelled = List.map snd labelled
(*    -5.5 *) let is_function = function Types.Tarrow _ -> true | _ -> false
(*5.5 -    *) let is_function = function Types.Tarrow _ | Tfunctor _ -> true | _ -> false
(*    -5.5 *) let source_digest = Digest.file
(*5.5 -    *) let source_digest = Digest.BLAKE128.file

(* The types of the arguments that a polymorphic variant's tag has, if the tag can occur. *)
let tag_arguments field =
(*    -4.14*) match Btype.row_field_repr field with
(*4.14-    *) match Types.row_field_repr field with
(*    -4.14*) | Reither (_, ([] | [ _ ] as types), _, _) -> Some types
(*4.14-    *) | Reither (_, ([] | [ _ ] as types), _) -> Some types
  | Rpresent argument -> Some (Option.to_list argument)
  | _ -> None

(* The functor and the argument, if any, of an application. *)
let application : Typedtree.module_expr_desc -> _ = function
  | Tmod_apply (f, argument, _) -> Some (f, Some argument)
(*5.1 -    *) | Tmod_apply_unit f -> Some (f, None)
  | _ -> None

(* Whether the values of a plain `include struct ... end` get fields of their own. *)
(*    -5.1 *) let stores_included_structure = false
(*5.1 -    *) let stores_included_structure = true
