-- Each row is a member of a trace's stackFrames. Its key is the stack and the depth.
SELECT printf('"%d:%d":%s', stack_id, depth,
              iif(is_outermost, frame, json_insert(frame, '$.parent', stack_id || ':' || (depth + 1))))
FROM (
    SELECT stack_id, depth,
           depth = (SELECT max(depth) FROM main.stack_frames WHERE stack_id = f.stack_id) AS is_outermost,
           json_object('category', iif(is_library, 'library', 'program'),
                       'name', coalesce(function, '?')
                               || coalesce(' (' || file || coalesce(':' || line, '') || ')', '')) AS frame
    FROM stack_frames AS f
    WHERE stack_id IN (SELECT stack_id FROM pause_events)
)
